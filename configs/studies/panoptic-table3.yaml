# Table 3 of the panoptic paper: leaf counts. If Tables 1 and 2 ran in the same --out, their models
# serve again, and this summary takes the place of theirs.
task: phenobench
score_on: val
metrics: [crop_precision, crop_recall, rmse_tp, rmse_pred, rmse_gt]
settings: {backbone: r50}
variants:
  Base: {loss.pixel: cross_entropy, loss.boundary: false}
  Focal: {loss.pixel: focal, loss.boundary: false}
  Boundary: {loss.pixel: cross_entropy, loss.boundary: true}
  Both: {loss.pixel: focal, loss.boundary: true}
  Both with TTA: {tta: true}
  SwinL: {backbone: swinl}
  SwinL with TTA: {backbone: swinl, tta: true}
paper: >-
  Darbyshire, Sklar and Parsons, Table 3, on PhenoBench's validation set. Their rmse_gt is
  not comparable, as their script does not follow its definition.
published:
  Base: {crop_precision: '0.76', crop_recall: '0.94', rmse_tp: '1.61', rmse_pred: '2.11', rmse_gt: '2.35'}
  Focal: {crop_precision: '0.75', crop_recall: '0.94', rmse_tp: '1.60', rmse_pred: '2.10', rmse_gt: '2.34'}
  Boundary: {crop_precision: '0.76', crop_recall: '0.94', rmse_tp: '1.55', rmse_pred: '2.08', rmse_gt: '2.31'}
  Both: {crop_precision: '0.75', crop_recall: '0.94', rmse_tp: '1.52', rmse_pred: '2.05', rmse_gt: '2.30'}
  Both with TTA: {crop_precision: '0.75', crop_recall: '0.94', rmse_tp: '1.58', rmse_pred: '2.06', rmse_gt: '2.30'}
  SwinL with TTA: {crop_precision: '0.75', crop_recall: '0.95', rmse_tp: '1.37', rmse_pred: '1.99', rmse_gt: '2.24'}
