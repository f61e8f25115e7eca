"""Masks, counts and tables from plant images.

Each command is a function that returns its `Report`. They are imported on first use, so that
importing plantseg does not import torch.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from plantseg._version import __version__
from plantseg.errors import BadFileError, PlantsegError, UsageError

if TYPE_CHECKING:
    from plantseg.commands.count_leaves import count_leaves
    from plantseg.commands.evaluate import evaluate
    from plantseg.commands.export import export
    from plantseg.commands.load_model import load_model
    from plantseg.commands.plots import plots
    from plantseg.commands.predict import predict
    from plantseg.commands.prep import prep
    from plantseg.commands.review import serve_review
    from plantseg.commands.study import study
    from plantseg.commands.train import train

__all__ = [
    "BadFileError",
    "PlantsegError",
    "UsageError",
    "__version__",
    "count_leaves",
    "evaluate",
    "export",
    "load_model",
    "plots",
    "predict",
    "prep",
    "serve_review",
    "study",
    "train",
]

# The hub's client and ONNX Runtime send usage data unless they find these on import.
os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'plantseg' has no attribute {name!r}")
    module = name.removeprefix("serve_")  # `plantseg.review` is the page's package
    return getattr(import_module(f"plantseg.commands.{module}"), name)
