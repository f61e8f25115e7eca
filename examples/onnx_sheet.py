"""A sheet's mask from an exported model, with only ONNX Runtime, NumPy and Pillow.

Usage: python examples/onnx_sheet.py MODEL.onnx SHEET.jpg MASK.png
"""

import json
import os
import sys

import numpy as np
from PIL import Image, ImageOps

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

model, sheet, mask = sys.argv[1:]
session = onnxruntime.InferenceSession(model)
facts = session.get_modelmeta().custom_metadata_map
box = json.loads(facts["fit_in"])

image = ImageOps.exif_transpose(Image.open(sheet)).convert("RGB")
small = np.asarray(ImageOps.contain(image, box[::-1]), np.float32)
height, width, _ = small.shape
whole = box if json.loads(facts["pad_to_size"]) else [side + -side % 32 for side in (height, width)]
padded = np.pad(small, ((0, whole[0] - height), (0, whole[1] - width), (0, 0)))

(logits,) = session.run(None, {"image": padded.transpose(2, 0, 1)[None]})
enlarged = Image.fromarray(logits[0, 0, :height, :width]).resize(image.size, Image.BILINEAR)
Image.fromarray((np.asarray(enlarged) > 0) * np.uint8(255)).save(mask)
