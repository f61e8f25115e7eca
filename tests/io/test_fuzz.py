from itertools import islice

import fuzz
import pytest


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_a_mutated_file_is_read_or_refused(tmp_path, target):
    cases = islice(fuzz.inputs(target, 0, tmp_path), 200)
    assert {fuzz.is_read(target, path) for path, _ in cases} == {True, False}
