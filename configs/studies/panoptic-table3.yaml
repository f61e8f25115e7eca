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
