# For `plantseg train --trainer detectron2`. Nothing else in plantseg needs this environment.
#   conda env create -f environment.yml && conda activate plantseg-detectron2
name: plantseg-detectron2
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - detectron2=0.6 # conda picks the CUDA build where there is a driver
  - pytorch>=2.10
  - torchvision
  - pip
  - pip:
      - -e .
