"""Sort a folder's files into images and labels, and pair them by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from plantseg.io.images.read import is_image_name
from plantseg.io.names import NameIndex, without_extension
from plantseg.store.discovery import walk_files
from plantseg.task.labels import IMAGES, Layer, Sample

IMAGE_WORDS = (IMAGES, "image", "imgs", "img", "rgb", "photos", "scans", "sheets", "jpegimages")
SHEET_NAME = "contact_sheet.jpg"  # beside the splits, and no sample
NO_LABEL = "no label found for"
SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class Pairing:
    samples: list[Sample]  # every image, labelled or not
    orphans: list[Path]  # labels without an image


def pair_folder(root: Path, layers: Sequence[Layer], skip: Path | None = None) -> Pairing:
    """Understands `train/images/x.jpg`, `images/train/x.jpg`, and `x_mask.png` beside `x.jpg`."""
    kinds = words_for_kinds(layers)
    found: dict[str | None, dict[str, dict[str, Path]]] = defaultdict(lambda: defaultdict(dict))
    tables = {layer.name: layer.suffix for layer in layers if not is_image_name("a" + layer.suffix)}

    def wanted(name: str) -> bool:
        is_table = name.lower().endswith(tuple(tables.values()))
        return is_table or (is_image_name(name) and name != SHEET_NAME)

    relatives = list(walk_files(root, wanted, skip, kinds))
    stems = cache(lambda: {without_extension(name).casefold() for name in relatives})
    affix = _affix(word for word, kind in kinds.items() if kind != IMAGES)

    @cache
    def meaning(folder: str) -> tuple[str | None, str | None, str]:
        """A folder's split, its kind, and the rest of its path."""
        folders = folder.split("/") if folder else []
        split, kind = split_in(folders), _take_folder(folders, kinds)
        if kind == IMAGES:  # as in `sheets/masks/`, it may only be the collection's name
            kind = _take_folder(folders, kinds) or kind
        return split, kind, "".join(f"{part}/" for part in folders)

    for relative in relatives:
        folder, _, filename = relative.rpartition("/")
        split, kind, prefix = meaning(folder)
        stem = without_extension(relative).casefold() if kind in (None, IMAGES) else ""
        # Among images, a name is a label's only if the image that it would label is there too.
        if (word := affix.search(stem)) and (not kind or affix.sub("", stem) in stems()):
            kind = kinds[word[0].strip("_. -")]
        kind = kind or IMAGES
        if (kind in tables) == is_image_name(filename):
            continue
        name = prefix + filename
        # `masks/x.png` and `labels/x.png` must both stay in sight, to be reported as ambiguous.
        found[split][kind][relative if name in found[split][kind] else name] = root / relative

    samples, orphans = [], []
    for split, files in found.items():
        images = files.pop(IMAGES, {})
        matches = {kind: match_names(images, labels, kinds) for kind, labels in files.items()}
        for name, image in images.items():
            candidates = {k: [files[k][n] for n in match[name]] for k, match in matches.items()}
            paired = {kind: paths[0] for kind, paths in candidates.items() if len(paths) == 1}
            rivals = [
                str(path) for paths in candidates.values() if len(paths) > 1 for path in paths
            ]
            problem = "" if paired else f"{NO_LABEL} {image}"
            if rivals:
                problem = f"more than one label fits {image}: {', '.join(rivals)}"
            samples.append(Sample(name, image, {} if problem else paired, split, problem))
        for kind, labels in files.items():
            used = {name for names in matches[kind].values() for name in names}
            orphans += [path for name, path in labels.items() if name not in used]
    return Pairing(sorted(samples, key=lambda sample: (sample.name, sample.split or "")), orphans)


def words_for_kinds(layers: Sequence[Layer]) -> dict[str, str]:
    """What a word in a folder's or a file's name says that it holds: images, or a layer."""
    labels = {word: layer.name for layer in layers for word in (layer.name, *layer.aliases)}
    return dict.fromkeys(IMAGE_WORDS, IMAGES) | labels


def match_names(
    images: Collection[str], labels: Collection[str], affixes: Collection[str]
) -> dict[str, list[str]]:
    """For each image, the labels that fit its name best.

    For `rgb_1.jpg` those are `rgb_1.jpg.png`, else `rgb_1.png`, else the likes of `1_mask.png`.
    A label that fits one image closely is not offered to another.
    """
    affix = _affix(affixes)

    def exact(name: str) -> str:  # macOS decomposes accents and Hangul; other systems do not
        return unicodedata.normalize("NFC", name)

    @cache
    def stem(name: str) -> str:
        return exact(without_extension(name))

    def folded(name: str) -> str:
        return stem(name).casefold()

    def shortened(name: str) -> str:
        return affix.sub("", folded(name), count=1)

    def loose(name: str) -> str:
        return affix.sub("", folded(name))

    matches: dict[str, list[str]] = {image: [] for image in images}
    free = set(labels)
    for image_key, label_key in ((exact, stem), (stem, stem), (folded, shortened), (loose, loose)):
        if not free:
            break
        index = NameIndex((label_key(label), label) for label in sorted(free))
        for image in images:
            matches[image] = matches[image] or index.find([image_key(image)])
            free.difference_update(matches[image])
    return matches


def split_in(folders: list[str]) -> str | None:
    """Remove the first folder that names a split, and return that split."""
    return _take_folder(folders, SPLIT_WORDS)


def _take_folder(folders: list[str], meanings: Mapping[str, str]) -> str | None:
    """Remove the first folder that has a meaning, and return that meaning."""
    for index, folder in enumerate(folders):
        if folder.casefold() in meanings:
            return meanings[folders.pop(index).casefold()]
    return None


def _affix(words: Iterable[str]) -> re.Pattern[str]:
    """Matches one of the words at either end of a file's stem, with the mark that sets it off."""
    either = "|".join(re.escape(word) for word in sorted(words, key=len, reverse=True)) or "(?!)"
    return re.compile(rf"(?:^|(?<=/))(?:{either})[_. -](?=[^/]*$)|[_. -](?:{either})$")
