"""Where one image is, and what it is called in tables and outputs."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import unquote, urlsplit

from plantseg.errors import BadFileError
from plantseg.io.addresses import ADDRESS, without_queries
from plantseg.io.images.read import is_image_name
from plantseg.io.names import plain, without_extension
from plantseg.runtime.files import json_digest

# These grant access and expire, so an address that is signed afresh still means the same image.
SIGNING = re.compile(
    r"(x-amz-[\w-]+|x-goog-[\w-]+|awsaccesskeyid|googleaccessid|key-pair-id|policy|signature"
    r"|expires|access_token|api_?key)=",
    re.IGNORECASE,
)
# These could as well name the image if the path did not.
SIGNING_A_FILE = re.compile(r"token=", re.IGNORECASE)
# Azure's count only beside its `sig`, as `sp` might be a species.
AZURE = re.compile(r"(sig|s[eprtv]|spr|sk\w{1,3})=", re.IGNORECASE)
UNSAFE = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*\ud800-\udfff]|@(?=page)|^\.|[. ]$')
LONGEST_PART, LONGEST_NAME = 180, 400  # bytes
# A tag with digits could pass for a catalogue number.
LETTERS, TAG = str.maketrans("0123456789", "ghijklmnop"), 10


class FetchError(BadFileError):
    """Its message is only the cause, and never holds what a server or a library said."""


@dataclass(frozen=True, slots=True)
class Address:
    text: str = field(repr=False)  # may hold credentials
    host: str
    name: str
    version: str  # changes with the image, as far as can be told without fetching it
    is_own: bool = False  # the user gave it, and not a table or an archive
    size: int | None = None  # in bytes; known only of an object in a bucket

    @classmethod
    def on_web(cls, text: str, is_own: bool = False) -> Self:
        """It is named by its host and path, whatever else is listed with it."""
        try:
            parts = urlsplit(text if ADDRESS.match(text) else "")
            host, port = parts.hostname or "", parts.port
        except ValueError:
            host = ""
        if not host:
            return cls(text, "", _tagged("unusable/", version := json_digest(text)), version)
        path, _, parameters = parts.path.partition(";")
        steps = [unquote(step) for step in path.split("/") if step] or [""]
        query = [x for x in parts.query.split("&") if x and not SIGNING.match(x)]
        if is_image_name(steps[-1]):
            query = [x for x in query if not SIGNING_A_FILE.match(x)]
            if any(x.lower().startswith("sig=") for x in query):
                query = [x for x in query if not AZURE.match(x)]
        version = json_digest([host, port, steps, parameters, query])
        name = _name([host, *steps], version, is_whole=not (query or parameters))
        return cls(text, host, name, version, is_own)

    @classmethod
    def in_bucket(cls, text: str, path: str, content: str, size: int) -> Self:
        """`path` is from the prefix that was given, and `content` is the store's own checksum."""
        name = _name(path.split("/"), json_digest(text), is_whole=True)
        return cls(text, text.split("/")[2], name, json_digest([text, content, size]), True, size)

    @property
    def shown(self) -> str:
        return self.text if self.size is not None else without_queries(self.text)[:LONGEST_NAME]


def names_of(addresses: Iterable[Address]) -> dict[str, str]:
    """By version. A tag tells a name from a file or folder that a disk might take it for."""
    names = {address.version: address.name for address in addresses}
    uses = Counter(map(plain, names.values()))
    folders = {name.rpartition("/")[0] for name in uses}
    while folders:
        uses.update(folders & uses.keys())
        folders = {name.rpartition("/")[0] for name in folders if name}
    return {k: name if uses[plain(name)] == 1 else _tagged(name, k) for k, name in names.items()}


def _name(steps: Sequence[str], identity: str, is_whole: bool) -> str:
    """A safe relative path. It gets a tag if it does not spell out the address of an image file."""
    safe = [_ending(UNSAFE.sub("_", step)) or "_" for step in steps]
    if len("/".join(safe).encode()) > LONGEST_NAME:
        safe = [safe[0], safe[-1]]
    name = "/".join(safe)
    is_plain = is_whole and safe == list(steps) and is_image_name(safe[-1])
    return name if is_plain else _tagged(name, identity)


def _ending(step: str) -> str:
    return step.encode()[-LONGEST_PART:].decode(errors="ignore").lstrip(".")


def _tagged(name: str, identity: str) -> str:
    tag, (folder, slash, file) = identity[:TAG].translate(LETTERS), name.rpartition("/")
    stem = without_extension(file) if is_image_name(file) else file.replace(".", "_")
    return folder + slash + (f"{stem}-{tag}" if stem else tag) + file[len(stem) :]
