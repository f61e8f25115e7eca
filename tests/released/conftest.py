from functools import cache

import pytest
from released.projects import Case, unpack


@pytest.fixture(scope="session")
def unpacked(tmp_path_factory):
    """A function from a version to its unpacked archive, which tests must not change."""
    return cache(lambda version: unpack(version, tmp_path_factory.mktemp(version)))


@pytest.fixture
def open_case(unpacked, tmp_path, monkeypatch):
    """Copies a release's project, with one of its output folders, into the working directory."""
    monkeypatch.chdir(tmp_path)

    def copy(version, name, moved=True):
        case = Case(version, name, unpacked(version))
        case.copy_here()
        if not moved:
            case.rewrite_paths()
        return case

    return copy
