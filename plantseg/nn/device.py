"""Where a network runs, and in what precision."""

import logging
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from plantseg.errors import UsageError
from plantseg.runtime.hardware import cpu_count, has_nvidia_driver
from plantseg.runtime.world import World

log = logging.getLogger(__name__)

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# MPS, cuBLAS, cuDNN and the CPU raise a plain RuntimeError.
OUT_OF_MEMORY = re.compile("out of memory|can't allocate memory|ALLOC_FAILED|Invalid buffer size")
BUILDS = "https://pytorch.org/get-started/locally/"


@dataclass(frozen=True)
class Compute:
    device: torch.device
    precision: str
    compile: bool = False  # with torch.compile

    def autocast(self) -> AbstractContextManager[object]:
        """For prediction. Threads share the weight cache, so they would race to fill it."""
        dtype = None if self.precision == "fp32" else DTYPES[self.precision]
        return torch.autocast(
            self.device.type, dtype, enabled=dtype is not None, cache_enabled=False
        )


def choose_compute(device: str = "auto", precision: str = "auto", compile: bool = False) -> Compute:
    if precision not in ("auto", *DTYPES):
        raise UsageError(f"unknown precision {precision!r}; choose auto, {', '.join(DTYPES)}")
    chosen = find_device(device)
    if torch.get_num_threads() > (cores := cpu_count()):  # torch does not see a container's limit
        torch.set_num_threads(cores)
    precision = _native_precision(chosen) if precision == "auto" else precision
    if chosen.type == "cuda":
        torch.cuda.set_device(chosen)
        # cuDNN's attention makes a plan for each new shape, which can take half a second.
        torch.backends.cuda.enable_cudnn_sdp(False)
        if precision == "fp32":  # TF32 keeps only 10 bits of the mantissa
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    if compile:
        _check_compiler(chosen)
    return Compute(chosen, precision, compile)


def _check_compiler(device: torch.device) -> None:
    """`torch.compile` would otherwise fail only at the first image, and with a long traceback."""
    try:
        torch.compile(lambda x: x + 1)(torch.zeros(2, device=device))
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0][:200]
        needs = "a C++ compiler" if device.type == "cpu" else "Triton and a C compiler"
        raise UsageError(f"--compile needs {needs}; install or leave it out.\n{cause}") from error


def find_device(name: str) -> torch.device:
    """Resolve and check a `--device` without selecting it, which would take memory on a GPU."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    problems = {f"cuda:{index}": _missing_kernels(index) for index in range(count)}
    if not count and torch.version.cuda is None and has_nvidia_driver():  # as PyPI's for Windows
        problems["cuda:0"] = (
            f"torch {torch.__version__} is built without CUDA; to use your NVIDIA GPU, install "
            f"its CUDA build from {BUILDS}"
        )
    usable = [gpu for gpu, problem in problems.items() if not problem]
    available = [*usable, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    if name == "auto":
        for problem in filter(None, problems.values()):
            log.warning("--device auto skips a GPU: %s", problem)
        name = "cuda" if usable else "cpu"  # Apple's GPU is untested, so it must be asked for
    if name == "cuda":
        world = World.from_environment()
        name = f"cuda:{world.local_rank}" if world.size > 1 or not usable else usable[0]
    if name not in available:
        absent = f"device {name!r} is not available; there is {', '.join(available)}"
        raise UsageError(problems.get(name) or absent)
    return torch.device(name)


def _missing_kernels(index: int) -> str | None:
    """Say why this build of torch cannot run on a GPU. torch itself only warns."""
    major, minor = torch.cuda.get_device_capability(index)
    own, built = 10 * major + minor, torch.cuda.get_arch_list()
    targets = re.findall(r"(sm|compute)_(\d+)([af]?)", " ".join(built))  # ROCm lists none such
    for kind, number, suffix in targets:
        # PTX runs on any later GPU, a binary on later minor versions, and `a` on only its own.
        portable = kind == "compute" and not suffix
        newest = own if portable else int(number) if suffix == "a" else int(number) // 10 * 10 + 9
        if int(number) <= own <= newest:
            return None
    if not targets:
        return None
    too_old = own < min(int(number) for _, number, _ in targets)
    build = "an older CUDA, such as 12.6" if too_old else "the newest CUDA"
    return (
        f"torch {torch.__version__} has no kernels for cuda:{index} (sm_{own}); install its build "
        f"for {build}, from {BUILDS}"
    )


def is_out_of_memory(error: Exception) -> bool:
    plain = isinstance(error, RuntimeError) and OUT_OF_MEMORY.search(str(error))
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(plain)


def _native_precision(device: torch.device) -> str:
    """Emulated 16-bit arithmetic is far slower than fp32, so it must be in the hardware."""
    if device.type == "cuda":
        generation = torch.cuda.get_device_capability(device)[0]
        return "bf16" if generation >= 8 else "fp16" if generation == 7 else "fp32"
    if device.type == "cpu" and torch.cpu._is_avx512_bf16_supported():
        return "bf16"
    return "fp32"


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """For CUDA it goes through pinned memory, so that the host need not wait for the copy."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def to_host(*tensors: Tensor) -> list[np.ndarray]:
    """From CUDA they come through pinned memory, with one wait for them all."""
    on_cuda = tensors[0].is_cuda
    copies = [tensor.to("cpu", non_blocking=on_cuda) for tensor in tensors]
    if on_cuda:
        torch.cuda.current_stream(tensors[0].device).synchronize()
    return [copy.numpy() for copy in copies]


def chunk_size(device: torch.device, on_cpu: int) -> int:
    """How much to do in one piece. A CPU wants what fits its cache, and a GPU few, large calls."""
    return on_cpu if device.type == "cpu" else on_cpu * 64
