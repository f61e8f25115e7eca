"""Which task an image is for, by a small network. Its card is weights/screening.md."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Self

import numpy as np

from plantseg.imaging.appearance import Appearance
from plantseg.inference.models import WEIGHTS

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

FILE = WEIGHTS / "screening.onnx"
SURE = (0.5, 0.4)  # for the two scores; with less, unseen rosettes and close-ups were refused


@dataclass(frozen=True)
class Guess:
    task: str
    is_sure: (
        bool  # a whole sheet or a field; never a leaf or a plant on a backdrop, which are alike
    )

    @classmethod
    def of(cls, scores: Mapping[str, np.ndarray]) -> Self:
        """Each task has two scores (2,), near 1 for any of its images and for a typical one."""
        task = max(scores, key=lambda name: scores[name].sum())
        belongs, is_typical = scores[task] > SURE
        return cls(task, bool(belongs and is_typical))


def guess_task(image: Appearance) -> Guess | None:
    """None for a blank image, which may be either task's."""
    if image.is_blank:
        return None
    session = _session()
    tasks = [output.name for output in session.get_outputs()]
    scores = session.run(tasks, {"image": image.thumbnail})
    return Guess.of(dict(zip(tasks, scores, strict=True)))


@cache
def _session() -> "InferenceSession":
    import onnxruntime as ort

    ort.disable_telemetry_events()  # on Windows; elsewhere, see plantseg/__init__.py
    options = ort.SessionOptions()
    # Each image has a thread of its own already.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return ort.InferenceSession(FILE, options, ["CPUExecutionProvider"])
