#!/usr/bin/env bash
# Segment a collection as a Slurm job array, then merge the reports.
#
#   examples/slurm_array.sh SHEETS OUT [TASKS]
#
# Tasks that reach their time limit stop cleanly. Run this again and they go on where they were.
set -euo pipefail

tasks=${3:-50}
predict=$(printf '%q ' plantseg predict "$(realpath "$1")" --out "$(realpath -m "$2")")

array=$(sbatch --parsable --array "0-$((tasks - 1))" --cpus-per-task 4 --mem 4G --time 4:00:00 \
    --signal B:TERM@60 --wrap "exec $predict --shard \$SLURM_ARRAY_TASK_ID/$tasks")

# Without --shard, it does whatever the array left undone and writes one set of reports.
sbatch --dependency "afterany:${array%%;*}" --cpus-per-task 4 --mem 4G --time 4:00:00 \
    --signal B:TERM@60 --wrap "exec $predict"
