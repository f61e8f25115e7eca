"""What people run without plantseg: U-Net++ on EfficientNet-B0 at 800×608, one sheet at a time.

Its weights are random, which does not change the network's time. Its masks would be noise, though,
and noise is slow to compress, so a plain threshold's mask is the one enlarged and written.
It prints JSON: the median seconds of a sheet, and of the network on one.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import segmentation_models_pytorch as smp
import torch

sheets, out, device = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3]
out.mkdir()
network = smp.UnetPlusPlus("efficientnet-b0", encoder_weights=None).to(device).eval()
times = []
for path in sorted(sheets.iterdir()):
    started = time.perf_counter()
    image = cv2.imread(str(path))
    small = cv2.resize(image, (608, 800))
    with torch.inference_mode():
        batch = torch.from_numpy(small).permute(2, 0, 1)[None].contiguous().to(device)
        given = time.perf_counter()
        network(batch / 255).sigmoid().cpu()
        in_network = time.perf_counter() - given
    mask = (cv2.blur(small[..., 0], (9, 9)) < 100) * np.uint8(255)
    mask = cv2.resize(mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST)
    cv2.imwrite(str(out / f"{path.stem}.png"), mask)
    times.append((time.perf_counter() - started, in_network))
print(json.dumps(dict(zip(("seconds", "network"), np.median(times, 0).tolist(), strict=True))))
