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
paper: Darbyshire, Sklar and Parsons, Table 4, on PhenoBench's private test set, not on val.
published:
  SwinL with half of val: {iou_soil: '99.42', iou_weed: '72.76', pq_crop: '82.31', pq_leaf: '74.15', pq: '78.23', pq_dagger: '82.16'}
