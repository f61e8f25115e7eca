# The panoptic paper's four losses on `compact`, scaled down to a CPU and KOMATSUNA.
task: phenobench
repeats: 3
metrics: [pq_leaf, sbd, abs_dic, iou_crop]
settings:
  backbone: compact
  downscale: 3
  epochs: 1
  epoch_size: 1000
variants:
  Base: {loss.pixel: cross_entropy, loss.boundary: false}
  Focal: {loss.pixel: focal, loss.boundary: false}
  Boundary: {loss.pixel: cross_entropy, loss.boundary: true}
  Both: {loss.pixel: focal, loss.boundary: true}
