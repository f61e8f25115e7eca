"""The datasets of the two sheet models, in the order in which they are built.

The sets that the models are measured on are never read, and nor are the Colorado herbarium's
images, which are non-commercial.
"""

from functools import partial

from recipes.data.sheets import leafmachine, oaks, paris, piperaceae, reviewed, single_leaves
from recipes.data.sheets.compositor import scenes

DATASETS = {
    "piperaceae": piperaceae.examples,
    "leafmachine-crops": leafmachine.examples,
    "reviewed-sheets": reviewed.examples,
    "reviewed-leaves": reviewed.leaves,
    "paris-masks": paris.masks,
    "paris-leaves": paris.leaves,
    "oak-landmarks": oaks.examples,
    **{name: partial(single_leaves.examples, name) for name in single_leaves.SETS},
    # The compositor reads those above.
    "remounted-plants": partial(scenes.examples, scenes.remounted_plants),
    "mounted-leaves": partial(scenes.examples, scenes.mounted_leaves),
    "loose-leaves": partial(scenes.examples, scenes.loose_leaves),
}
