"""List and read the objects in S3 and Google Cloud Storage, through fsspec."""

import asyncio
import posixpath
from collections.abc import AsyncIterator, Sequence
from typing import Any

from plantseg.errors import UsageError
from plantseg.io.addresses import without_credentials, without_queries
from plantseg.io.images.read import is_image_name
from plantseg.remote.address import Address, FetchError

EXTRAS = {"s3": "s3", "gs": "gcs"}  # by scheme
ADVICE = {"s3": "; a public bucket needs FSSPEC_S3_ANON=true", "gs": ""}
CHECKSUMS = "ETag", "md5Hash", "crc32c"
CHUNK = 2**25  # bytes


def is_bucket(address: str) -> bool:
    return address.partition("://")[0] in EXTRAS


def list_objects(prefixes: Sequence[str]) -> list[Address]:
    """The images, named as if they were files: from the folder that holds all the prefixes."""
    found: dict[tuple[str, str], Any] = {}
    folders = []
    for prefix in prefixes:
        scheme, _, path = prefix.rstrip("/").partition("://")
        if not path or set(path.partition("/")[0]) & set("@:?"):
            raise UsageError(f"give {scheme}://BUCKET/PREFIX, and any keys in the environment")
        files = _file_system(scheme)
        try:
            objects = files.find(path, detail=True)
        except Exception as error:  # each store's client has errors of its own
            raise UsageError(f"cannot list {prefix}: {_cause(error)}{ADVICE[scheme]}") from None
        objects = {key.lstrip("/"): about for key, about in objects.items()}
        is_file = list(objects) == [path]
        folders.append(posixpath.dirname(path) if is_file else path)
        own = {k: x for k, x in objects.items() if is_file or _is_image(k.removeprefix(path))}
        if not own:
            raise UsageError(f"no images found in {prefix}")
        found |= {(scheme, key): about for key, about in own.items()}
    top = posixpath.commonpath(folders) if folders else ""
    return [
        Address.in_bucket(
            f"{scheme}://{key}",
            key.removeprefix(top).lstrip("/"),
            next(filter(None, map(about.get, CHECKSUMS)), ""),
            int(about["size"]),
        )
        for (scheme, key), about in found.items()
    ]


async def read_object(address: Address) -> AsyncIterator[bytes]:
    """The store's client makes its own further attempts."""
    (scheme, _, path), size = address.text.partition("://"), address.size or 0
    files = _file_system(scheme)
    for start in range(0, size, CHUNK):
        try:
            chunk = await asyncio.to_thread(
                files.cat_file, path, start=start, end=min(start + CHUNK, size)
            )
        except Exception as error:
            raise FetchError(_cause(error)) from None
        yield chunk


def _is_image(path: str) -> bool:
    return is_image_name(posixpath.basename(path)) and "/." not in path


def _file_system(scheme: str) -> Any:
    try:
        import fsspec

        return fsspec.filesystem(scheme, use_listings_cache=False)
    except ImportError as error:
        extra = EXTRAS[scheme]
        raise UsageError(
            f"{scheme}:// needs the {extra} extra; run `pip install 'plantseg[{extra}]'`"
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "it does not exist"
    first_line = without_credentials(str(error).partition("\n")[0])
    return without_queries(first_line)[:200].rstrip(".") or type(error).__name__
