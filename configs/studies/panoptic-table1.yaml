# Table 1 of the panoptic paper: its losses on ResNet-50. It reports one run of each.
task: phenobench
score_on: val
metrics: [iou_soil, iou_crop, iou_weed, pq_crop, pq_leaf, pq_weed, pq, pq_dagger]
settings: {backbone: r50}
variants:
  Base: {loss.pixel: cross_entropy, loss.boundary: false}
  Focal: {loss.pixel: focal, loss.boundary: false}
  Boundary: {loss.pixel: cross_entropy, loss.boundary: true}
  Both: {loss.pixel: focal, loss.boundary: true}
  Both with TTA: {tta: true}
