"""The ONNX Runtime back end, which runs the small networks on a CPU without torch.

Each network has a graph without weights, so any model file with that network can use it.
"""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from plantseg._version import __version__
from plantseg.errors import BadFileError, UsageError
from plantseg.inference.backends.base import MAX_CPU_CONCURRENCY, BackendInfo, Hardware
from plantseg.inference.models import WEIGHTS, FoundModel
from plantseg.io.model_file import read_weights
from plantseg.runtime.files import json_digest
from plantseg.runtime.hardware import cpu_count, has_nvidia_driver
from plantseg.runtime.pipeline import MAX_WORKERS
from plantseg.task.predict import ModelSpec
from plantseg.task.types import Arrays

if TYPE_CHECKING:
    from onnxruntime import InferenceSession


class OnnxBackend:
    """Each core takes an image of its own. Cores that have none help with the others' images."""

    def __init__(self, graph: Path, model_file: Path) -> None:
        self._graph, self._model_file = graph, model_file
        self._weights = {
            name: tensor.astype(np.float32)
            for name, tensor in read_weights(model_file).items()
            if tensor.dtype.kind == "f"
        }
        self._cores, self._callers = _cores(), 1
        concurrency, threads = min(self._cores, MAX_CPU_CONCURRENCY), min(self._cores, MAX_WORKERS)
        self.info = BackendInfo("onnxruntime", "cpu", "fp32", 1, concurrency, threads)
        self._lock = threading.Lock()
        self._sessions: dict[int, InferenceSession] = {}

    def forward(self, batch: Sequence[np.ndarray]) -> list[Arrays]:
        session = self._session()
        names = [output.name for output in session.get_outputs()]
        try:
            inputs = (np.ascontiguousarray(image)[None] for image in batch)
            results = [session.run(names, {"image": image}) for image in inputs]
        except Exception as error:  # its errors have no common base
            if "allocate memory" in str(error) or "bad_alloc" in str(error):
                raise BadFileError("cpu ran out of memory") from error
            raise
        return [{name: x[0] for name, x in zip(names, own, strict=True)} for own in results]

    @contextmanager
    def shared_by(self, threads: int) -> Iterator[None]:
        self._callers = min(threads, self.info.concurrency)  # the others wait their turn
        try:
            self._session()
            yield
        finally:
            self._callers = 1

    def _session(self) -> "InferenceSession":
        """A session's threads are fixed. They are its caller, and a pool that all callers share."""
        threads = max(1, self._cores - self._callers + 1)
        with self._lock:
            if threads not in self._sessions:
                alone = {n: kept for n, kept in self._sessions.items() if n == self._cores}
                self._sessions = alone | {threads: self._new_session(threads)}
            return self._sessions[threads]

    def _new_session(self, threads: int) -> "InferenceSession":
        import onnxruntime as ort

        ort.disable_telemetry_events()  # on Windows; elsewhere, see plantseg/__init__.py
        options = ort.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = threads, 4
        options.enable_mem_pattern = False  # or the second image would double the memory
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        values = [ort.OrtValue.ortvalue_from_numpy(tensor) for tensor in self._weights.values()]
        options.add_external_initializers(list(self._weights), values)
        try:
            return ort.InferenceSession(self._graph, options, ["CPUExecutionProvider"])
        except Exception as error:
            problem = f"the weights in {self._model_file} do not fit its network"
            raise UsageError(f"{problem}: {str(error)[-200:].strip()}") from error


def graph_file(spec: ModelSpec) -> Path:
    """Where the bundled graph of a model's network is, if there is one."""
    settings = spec.settings
    network = [getattr(settings, key) for key in (*settings.ARCHITECTURE, *settings.FORWARD)]
    return WEIGHTS / f"{spec.task}-{json_digest(list(filter(None, network)))[:8]}.onnx"


def own_graph_name(spec: ModelSpec) -> str:
    """Of the graph that `train` saves beside a model. Another release may want other outputs."""
    return f"graph-{__version__}-{graph_file(spec).name}"


def saved_graph(found: FoundModel) -> Path | None:
    graphs = graph_file(found.spec), found.file.with_name(own_graph_name(found.spec))
    return next(filter(Path.exists, graphs), None)


def open_backend(found: FoundModel, hardware: Hardware) -> OnnxBackend | None:
    if not (graph := saved_graph(found)):
        return None
    serves = (
        hardware.precision in ("auto", "fp32")
        and hardware.batch_size in (None, 1)
        and not hardware.compile
        and _is_cpu(hardware.device)
    )
    return OnnxBackend(graph, found.file) if serves else None


def _is_cpu(device: str) -> bool:
    if device != "auto" or not _has_gpu_driver():
        return device in ("auto", "cpu")
    from plantseg.nn.device import find_device

    return find_device(device).type == "cpu"


def _has_gpu_driver() -> bool:
    """Without one there is no need to ask torch for a GPU, which takes seconds."""
    has_rocm = any(map(os.path.exists, ["/dev/kfd", "/dev/dxg"]))
    return has_nvidia_driver() or has_rocm


def _cores() -> int:
    """`OMP_NUM_THREADS` limits this back end as it does torch. Schedulers and torchrun set it."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(int(limit) if limit.isdecimal() and int(limit) else sys.maxsize, cpu_count())
