# All six networks of the herbarium paper, scaled down to a CPU and the 319 Piperaceae sheets.
task: herbarium
repeats: 3
split: 60/20/20
group_by: '^\d*[a-z]*(.*?)(?:_\d)?\.jpg' # the specimen
by: genus
settings:
  size: [256, 256]
  patch: 128
  augment.zoom: [0.85, 1.15]
  batch_size: 8
  epochs: 1
  epoch_size: 1920
  learning_rate: 5.0e-3
  warmup: 0.03
  clip_norm: 1.0
  best: last
variants:
  Proposed: {arch: multikernel, width: 8}
  Shoaib et al.: {arch: shoaib, width: 8}
  Kaur et al.: {arch: kaur, width: 8}
  Hussein et al.: {arch: hussein, backbone: resnet18}
  Bottleneck: {arch: bottleneck, width: 8}
  UNet block: {arch: unet-block, width: 8}
