#!/usr/bin/env bash
# Fail a CI job if a model is poor, or has become worse than an earlier one.
#
#   examples/gate.sh [MODEL [DATA [MIN_IOU [BASELINE]]]]
#
# Without arguments it holds the bundled model to a few generated sheets.
set -uo pipefail

model=${1:-herbarium-sheets}
data=${2:-}
min_iou=${3:-0.8}
baseline=${4:-herbarium-sheets}

if [[ -z $data ]]; then
    data=runs/gate/data
    plantseg prep --synthetic 10 --task herbarium --out "$data" --overwrite --quiet || exit
fi

plantseg eval "$data" --model "$model" --baseline "$baseline" --out runs/gate/eval --overwrite \
    --fail-under "miou=$min_iou" --fail-on-regression miou=0.005
code=$?
case $code in
    0) echo "Passed." ;;
    3) echo "Mean IoU is under $min_iou, or below the baseline's: see runs/gate/eval/report.html." >&2 ;;
    *) echo "The model could not be scored." >&2 ;;
esac
exit $code
