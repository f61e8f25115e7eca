import threading

from plantseg.batch.photograph import Photograph
from plantseg.runtime.pipeline import prefetch_map


def test_two_photographs_are_read_at_once_and_each_only_once():
    both = threading.Barrier(2, timeout=5)

    def read_twice(_):
        photograph = Photograph.__new__(Photograph)
        photograph._read = both.wait
        return photograph.loaded, photograph.loaded

    assert sorted(prefetch_map(read_twice, range(2), workers=2)) == [(0, 0), (1, 1)]
