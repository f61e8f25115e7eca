"""Share slow NumPy work among processes."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from torch.utils.data import DataLoader

T = TypeVar("T")
R = TypeVar("R")


def parallel_map(function: Callable[[T], R], items: Iterable[T], workers: int) -> list[R]:
    """Unlike a process pool, a loader's forked workers take closures, and copy no arguments."""
    arguments: tuple[Any, Any] = list(items), function
    return list(DataLoader(arguments[0], None, collate_fn=arguments[1], num_workers=workers))
