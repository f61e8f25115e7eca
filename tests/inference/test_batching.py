import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

from plantseg.inference.backends.base import BackendInfo
from plantseg.inference.batching import Batcher
from plantseg.runtime.pipeline import prefetch_map


def batching(forward, size, concurrency=1):
    info = BackendInfo("fake", "cpu", "fp32", size, concurrency, threads=8)
    return Batcher(SimpleNamespace(forward=forward, info=info))


def test_work_stays_in_order_and_only_a_little_ahead():
    taken = []
    items = (taken.append(i) or i for i in range(100))
    for index, answer in enumerate(prefetch_map(lambda i: -i, items, workers=3, ahead=5)):
        assert answer == -index
        assert len(taken) <= index + 6


def test_batches_share_a_shape_and_each_thread_gets_its_own_answer():
    sizes, everyone = [], threading.Barrier(8)

    def run(frames):
        sizes.append(len(np.stack(frames)))
        time.sleep(0.02)
        return [frame.flat[0] for frame in frames]

    batcher = batching(run, size=3)

    def ask(i):
        everyone.wait()
        return batcher(np.full(1 + i % 2, i))

    assert list(prefetch_map(ask, range(32), workers=8)) == list(range(32))
    assert 1 < max(sizes) <= 3


def test_a_failed_batch_reaches_its_callers():
    with pytest.raises(ZeroDivisionError):
        list(prefetch_map(batching(lambda _: 1 / 0, size=2), [np.zeros(1)] * 4, workers=4))


def test_two_batches_may_be_under_way_at_once():
    both = threading.Barrier(2, timeout=10)

    def run(frames):
        both.wait()
        return frames

    answers = prefetch_map(batching(run, size=1, concurrency=2), np.arange(8)[:, None], workers=4)
    assert np.concatenate(list(answers)).tolist() == list(range(8))
