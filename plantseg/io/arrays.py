"""Named arrays in an .npz file, as a folder keeps its predictions, tiles and long tables."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

import numpy as np

from plantseg.errors import BadFileError


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], compress: bool = True) -> None:
    """NumPy's own compression takes three times as long, for files that are hardly smaller."""
    with ZipFile(path, "w", ZIP_DEFLATED if compress else ZIP_STORED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(array), allow_pickle=False)


@contextmanager
def open_arrays(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Each is read as it is asked for. A damaged file is deleted, so that it is made again."""
    try:
        with np.load(path) as file:
            yield file
    except (BadZipFile, zlib.error, EOFError, ValueError, FileNotFoundError) as error:
        path.unlink(missing_ok=True)  # a power cut may leave it so
        raise BadFileError(f"{path} was damaged; run predict again to redo it") from error
