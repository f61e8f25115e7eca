# Table 2 of the panoptic paper: Swin-L.
task: phenobench
score_on: val
metrics: [iou_soil, iou_crop, iou_weed, pq_crop, pq_leaf, pq_weed, pq, pq_dagger]
settings: {backbone: swinl}
variants:
  SwinL: {}
  SwinL with TTA: {tta: true}
