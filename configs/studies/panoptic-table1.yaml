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
paper: Darbyshire, Sklar and Parsons, Table 1, on PhenoBench's validation set.
published:
  Base: {iou_soil: '99.45', iou_crop: '95.74', iou_weed: '72.94', pq_crop: '81.86', pq_leaf: '71.68', pq_weed: '49.17', pq: '76.77', pq_dagger: '81.48'}
  Focal: {iou_soil: '99.44', iou_crop: '95.72', iou_weed: '72.62', pq_crop: '81.66', pq_leaf: '72.12', pq_weed: '50.02', pq: '76.89', pq_dagger: '81.46'}
  Boundary: {iou_soil: '99.45', iou_crop: '95.78', iou_weed: '73.64', pq_crop: '81.96', pq_leaf: '72.06', pq_weed: '51.16', pq: '77.01', pq_dagger: '81.78'}
  Both: {iou_soil: '99.45', iou_crop: '95.76', iou_weed: '73.75', pq_crop: '81.75', pq_leaf: '72.29', pq_weed: '51.56', pq: '77.02', pq_dagger: '81.81'}
  Both with TTA: {iou_soil: '99.45', iou_crop: '95.76', iou_weed: '73.75', pq_crop: '81.75', pq_leaf: '72.61', pq_weed: '51.56', pq: '77.18', pq_dagger: '81.89'}
