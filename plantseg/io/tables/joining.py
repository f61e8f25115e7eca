"""Find each image's rows in one column of a table, by its path, its name or a barcode in that."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from plantseg.io.names import (
    CODE,
    MADE_UP,
    NameIndex,
    code_key,
    dates_in,
    in_common,
    plain,
    without_extension,
)

Cells = Mapping[str, str]  # a row, by column

FILE_COLUMNS = re.compile(r"image|file|photo|path", re.IGNORECASE)
SUBJECT_COLUMNS = re.compile(r"barcode|catalog|accession|specimen|plot", re.IGNORECASE)
# Darwin Core's lists of the addresses of a specimen's images, with `|` between them.
MEDIA_COLUMNS = re.compile(r"associatedMedia|(multimedia|image)_(identifier|accessURI)")
# Where a barcode may begin or end within a name: at punctuation, or as in `piperNY0123`.
BOUNDARY = re.compile(r"(?<=[\W_])|(?=[\W_])|(?<=[a-z])(?=[A-Z])")
SHORTEST_BARCODE = 5  # anything shorter would be found inside names by chance
LONGEST_TEXT = 300  # in which to look for a barcode; a QR code may hold pages
EXTENSION = re.compile(r"\.[a-z]\w{1,3}$")
MAX_FOLDERS = 32
ABSOLUTE = re.compile(r"/|\w+:/")  # on any system, or a URL


class _Name(NamedTuple):
    """An image's path or a row's key, normalised."""

    text: str
    folders: list[str]  # the innermost first
    file: str
    stem: str

    @classmethod
    def of(cls, path: str) -> "_Name":
        *folders, file = (text := plain(path)).split("/")
        folders = [name for name in folders[::-1] if name not in ("", ".", "..")]
        stem = without_extension(file) if EXTENSION.search(file) else file
        return cls(text, folders[:MAX_FOLDERS], file, stem)

    def ending(self, depth: int) -> str:
        """The stem, with so many of its folders."""
        return "/".join([self.stem, *self.folders[:depth]])


class Join:
    """The rows that one column gives each image."""

    def __init__(
        self, table: Sequence[Cells], column: str, images: Sequence[str], root: Path | None
    ) -> None:
        self.column = column
        listed = [(plain(key), row) for row in table for key in _keys(row[column], column) if key]
        texts, self._rows = [text for text, _ in listed], NameIndex(listed)
        names = {image: _Name.of(image) for image in images}
        self._above = _Name.of(f"{root.absolute()}/").folders if root else None
        self._namesakes = Counter(name.stem for name in names.values())
        self._siblings = Counter((name.stem, *name.folders) for name in names.values())
        # A catalogue may list a million specimens for a box of scans, so the rest are not parsed.
        keys = [
            _Name.of(text)
            for text in texts
            if (file := text.rpartition("/")[2]) in self._namesakes
            or file.rpartition(".")[0] in self._namesakes
        ]
        keys = list({key.text: key for key in keys}.values())
        self._exactly_in = NameIndex((key.ending(len(key.folders)), key) for key in keys)
        self._ending_in = NameIndex(
            (key.ending(depth), key) for key in keys for depth in range(len(key.folders) + 1)
        )
        places = {text.rpartition("/")[0] for text in texts}
        paths = (_Name.of(f"{place}/").folders for place in places)
        self._known = {tuple(path[:n]) for path in paths for n in range(len(path) + 1)}

        self.doubtful: list[str] = []  # images whose names hold the barcodes of several rows
        claims = defaultdict(list)
        for image, name in names.items():
            for key in self._keys_for(image, name):
                claims[key].append(image)
        self.matches: dict[str, list[Cells]] = {}
        self.ambiguous: list[str] = []
        for key, rivals in claims.items():
            folders = {image.rpartition("/")[0] for image in rivals}
            if len(folders) > 1 and _names_a_file(key, column):
                whole = _Name.of(key).folders
                rivals = [image for image in rivals if names[image].folders == whole]
                if not rivals:
                    self.ambiguous.append(key)
            for image in rivals:
                self.matches.setdefault(image, []).extend(self._rows.find([key]))

    def _keys_for(self, image: str, name: _Name) -> set[str]:
        """The keys that fit an image best: by its path or name, or else by a barcode within it."""
        # Only keys that end alike are compared, as every folder may hold a `001.jpg`.
        depth = len(name.folders) if self._namesakes[name.stem] > 1 else 0
        keys = list(self._ending_in.find([name.ending(depth)]))
        keys += [key for n in range(depth) for key in self._exactly_in.find([name.ending(n)])]
        fits = {key.text: fit for key in keys if (fit := self._fit(key, name))}
        if best := max(fits.values(), default=None):
            return {text for text, fit in fits.items() if fit == best}
        stem = without_extension(image.rpartition("/")[2])
        codes = codes_within(stem, lambda key: self._rows.find([key]), _passing_dates(stem))
        if len(codes) > 1:
            self.doubtful.append(image)
            return set()
        return codes

    def _fit(self, key: _Name, name: _Name) -> tuple[bool, int, bool] | None:
        """How well a key of the same stem fits an image, or None if it means another file."""
        other_format = key.file not in (key.stem, name.file)
        if other_format and self._siblings[name.stem, *name.folders] > 1:
            return None
        folders = name.folders + (self._above or [])
        shared = in_common(key.folders, folders)
        if shared < len(key.folders) and not self._is_copy(key, name, shared, other_format):
            return None
        return not other_format, shared, key.file == name.file

    def _is_copy(self, key: _Name, name: _Name, shared: int, other_format: bool) -> bool:
        """Whether a key whose folders are not all the image's means its original elsewhere."""
        if key.file == key.stem and not shared:  # a catalogue number, such as 2024/001
            return False
        folders = name.folders + (self._above or [])
        if shared < len(folders) and tuple(folders[: shared + 1]) in self._known:
            return False  # the table knows the image's own folder, and this row is for another
        if shared >= len(name.folders):  # they differ only above the input folder
            return bool(ABSOLUTE.match(key.text)) or self._above is None
        # A catalogue may list the master TIFF, wherever it is kept, for its JPEG.
        return other_format and bool(ABSOLUTE.match(key.text)) and self._namesakes[name.stem] == 1


def _names_a_file(key: str, column: str) -> bool:
    """A file's name means one image. A barcode or a plot may have images in many folders."""
    if EXTENSION.search(key) or FILE_COLUMNS.search(column):
        return True
    return len(key) < SHORTEST_BARCODE and not SUBJECT_COLUMNS.search(column)


def _keys(cell: str, column: str) -> list[str]:
    """A downloaded image is named after the last part of its address."""
    if not MEDIA_COLUMNS.fullmatch(column):
        return [cell]
    return [unquote(x.strip().partition("?")[0].rpartition("/")[2]) for x in cell.split("|")]


def _passing_dates(stem: str) -> list[range]:
    """Where a name has dates beside another number, or from a camera. They are no barcodes."""
    spans = [span for _, span in dates_in(stem)]
    rest = "".join(" " if any(i in span for span in spans) else x for i, x in enumerate(stem))
    return spans if CODE.search(rest.casefold()) or MADE_UP.match(stem.casefold()) else []


def codes_within(
    text: str, is_known: Callable[[str], object], skipped: Sequence[range] = ()
) -> set[str]:
    """The known barcodes in a text, less any that is only a part of another."""
    found: dict[range, str] = {}
    for span, key in _parts(text[:LONGEST_TEXT]):
        taken = (*found, *skipped)
        if is_known(key) and not any(span[0] in own and span[-1] in own for own in taken):
            found[span] = key
    return set(found.values())


def _parts(text: str) -> Iterator[tuple[range, str]]:
    """Every part of a text that could be a barcode, longest first."""
    cuts = sorted({0, len(text), *(match.start() for match in BOUNDARY.finditer(text))})
    spans = [range(a, b) for a in cuts for b in cuts if b - a >= SHORTEST_BARCODE]
    for span in sorted(spans, key=len, reverse=True):
        part = text[span.start : span.stop]
        yield span, plain(part)
        if (part[0] + part[-1]).isalnum() and len(bare := code_key(part)) >= SHORTEST_BARCODE:
            yield span, bare
