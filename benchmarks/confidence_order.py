"""Whether the bundled model's confidence puts its bad masks first.

Usage: python benchmarks/confidence_order.py FOLDER_WITH_IMAGES_AND_MASKS FOLDER_OF_OTHER_PHOTOS

Each labelled sheet is run as it is, blurred, and dark. The other photos are not sheets, and their
masks count as worthless.
"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from scipy.stats import spearmanr

import plantseg
from plantseg.io.labels import read_mask

labelled, others = map(Path, sys.argv[1:])
spoil = {
    "as it is": lambda image: image,
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(image.height / 150)),
    "dark": lambda image: image.point(lambda level: level // 12),
}
segment, results = plantseg.load_model(), defaultdict(list)
sheets = sorted((labelled / "images").iterdir())
with tempfile.TemporaryDirectory() as folder:
    for path in sheets:
        true = read_mask(next((labelled / "masks").glob(f"{path.stem}.*")))
        for kind, change in spoil.items():
            change(Image.open(path).convert("RGB")).save(f"{folder}/sheet.jpg", quality=90)
            result = segment(f"{folder}/sheet.jpg")
            found = result.plant > 0
            results[kind].append((result.confidence, (found & true).sum() / (found | true).sum()))
photos = sorted(others.glob("*.jpg"))
for path in photos[:: -(-len(photos) // len(sheets))]:
    results["not a sheet"].append((segment(path).confidence, 0.0))

for kind, pairs in results.items():
    confidence, iou = np.transpose(pairs)
    print(
        f"{kind:12} confidence {confidence.min():.2f} to {confidence.max():.2f}",
        f"IoU {iou.mean():.2f}",
    )
everything = [pair for pairs in results.values() for pair in pairs]
print(f"Spearman, all {len(everything)}: {spearmanr(everything).statistic:.2f}")
print(f"Spearman, unspoilt sheets alone: {spearmanr(results['as it is']).statistic:.2f}")
