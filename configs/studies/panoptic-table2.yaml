# Table 2 of the panoptic paper: Swin-L.
task: phenobench
score_on: val
metrics: [iou_soil, iou_crop, iou_weed, pq_crop, pq_leaf, pq_weed, pq, pq_dagger]
settings: {backbone: swinl}
variants:
  SwinL: {}
  SwinL with TTA: {tta: true}
paper: Darbyshire, Sklar and Parsons, Table 2, on PhenoBench's validation set.
published:
  SwinL: {iou_soil: '99.48', iou_crop: '96.09', iou_weed: '76.39', pq_crop: '83.7', pq_leaf: '74.92', pq_weed: '55.61', pq: '79.31', pq_dagger: '83.62'}
  SwinL with TTA: {iou_soil: '99.48', iou_crop: '96.09', iou_weed: '76.39', pq_crop: '83.7', pq_leaf: '75.24', pq_weed: '55.61', pq: '79.47', pq_dagger: '83.70'}
