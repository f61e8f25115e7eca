"""The arithmetic floor: a network's operations, at the speed of the device's best matrix product.

Usage: python arithmetic.py DEVICE PRECISION MODEL IMAGE
It prints JSON: the precision, the GFLOP/s, and the GFLOP for that image.
"""

import json
import sys
import time
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import plantseg
from plantseg.inference.models import find_model
from plantseg.nn.device import DTYPES, choose_compute

device, precision, model, image = sys.argv[1:]
compute = choose_compute(device, precision)


def speed() -> float:
    side = 2048 if compute.device.type == "cpu" else 8192
    matrix, times = (
        torch.randn(side, side, dtype=DTYPES[compute.precision], device=compute.device),
        [],
    )
    for _ in range(6):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times) / 1e9


def operations() -> float:
    """Of convolutions and matrix products. The counter cannot see into fused attention."""
    predictor = plantseg.load_model(model, device=device)
    frame = predictor.processor.preprocess(predictor.read(Path(image)))
    batch = torch.tensor(frame, device=compute.device)[None]
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH), torch.no_grad():
        network = find_model(model).load().to(compute.device).eval().requires_grad_(False)
        list(network.predict(batch))
    return counter.get_total_flops() / 1e9


print(json.dumps({"precision": compute.precision, "speed": speed(), "gflop": operations()}))
