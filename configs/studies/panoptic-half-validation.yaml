# The panoptic paper's run with a random half of the validation set added to the training set.
# Only the other half is scored.
task: phenobench
val_into_train: 0.5
score_on: val
metrics: [iou_soil, iou_crop, iou_weed, pq_crop, pq_leaf, pq_weed, pq, pq_dagger]
settings: {backbone: swinl, epochs: 300}
variants:
  SwinL with half of val: {}
  SwinL with half of val and TTA: {tta: true}
