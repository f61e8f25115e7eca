"""A small cache for large things that several requests want at once."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass
class _Slot(Generic[Value]):
    value: Value | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


class Cache(Generic[Value]):
    """Unlike `lru_cache`, it makes a value once while other threads wait for it."""

    def __init__(self, size: int) -> None:
        self._size, self._lock = size, threading.Lock()
        self._slots: OrderedDict[Hashable, tuple[object, _Slot[Value]]] = OrderedDict()

    def get(self, key: Hashable, version: object, make: Callable[[], Value]) -> Value:
        """Only the latest version of each key is kept."""
        with self._lock:
            kept, slot = self._slots.pop(key, (None, None))
            if slot is None or kept != version:
                slot = _Slot()
            self._slots[key] = version, slot
            if len(self._slots) > self._size:
                self._slots.popitem(last=False)
        with slot.lock:
            if slot.value is None:
                slot.value = make()
            return slot.value
