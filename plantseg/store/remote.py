"""The images of a batch that are fetched as they are needed."""

import atexit
import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

from plantseg.errors import BadFileError, UsageError
from plantseg.io.addresses import HIDDEN, is_address
from plantseg.remote.address import Address
from plantseg.remote.buckets import is_bucket
from plantseg.remote.cache import ImageCache
from plantseg.remote.guard import allowed_hosts
from plantseg.remote.listing import Source, read_listing
from plantseg.runtime.files import absolute, relative
from plantseg.store.folder import Store
from plantseg.store.identity import FileIdentity, Identities, Load
from plantseg.store.journal import Unit

log = logging.getLogger(__name__)

ACCESS = Unit("remote", "access")  # how the last run reached its images


class RemoteImages(Identities):
    """An image whose address has not changed is taken to be the same, and is not fetched."""

    def __init__(
        self,
        sources: Sequence[Source],
        url_column: str | None = None,
        allow_host: str | Sequence[str] | None = None,
        connections: int | None = None,
        are_own: bool = True,
    ) -> None:
        """Close its `cache` afterwards. `are_own` says that the user gave any addresses."""
        self._allowed, self._url_column = allowed_hosts(allow_host), url_column
        listing = read_listing(sources, url_column)
        addresses, self.rows = listing.addresses, listing.rows
        if not are_own:
            addresses = {name: replace(own, is_own=False) for name, own in addresses.items()}
        self.inputs = [_kept(x) if isinstance(x, str) else x for x in sources]  # no credentials
        self.cache = ImageCache(addresses, self._allowed, connections)
        super().__init__(self.cache.root)

    @classmethod
    def of_folder(cls, store: Store, moved: Path | None = None) -> Self | None:
        """Those of an output folder, if it was made from any. They last as long as the process.

        `moved` is the value of --images: a table or an archive, or a folder that has the files.
        """
        access = store.get(ACCESS)
        if not (access and access.data and store.job) or (moved and moved.is_dir()):
            return None
        sources: list[Source] = [
            x if is_address(x) else Path(relative(absolute(store.folder / x), Path()))
            for x in ([] if moved else store.job["inputs"]["relative"])
            if HIDDEN not in x
        ]
        if gone := [x for x in sources if isinstance(x, Path) and not x.exists()]:
            raise UsageError(
                f"{gone[0]} listed the images of {store.folder}, and is gone; "
                "give its new place as --images"
            )
        # A folder may have come from someone else, whose word opens no private host here.
        is_original = access.data["folder"] == store.folder.stat().st_ino
        allowed = access.data["hosts"] if is_original else ()
        column = access.data["url_column"]
        images = cls([moved] if moved else sources, column, allowed, are_own=is_original)
        atexit.register(images.cache.close)
        return images

    @property
    def arguments(self) -> list[str]:
        """Those with which a command would reach the same images."""
        hosts = (word for host in self._allowed for word in ("--allow-host", host))
        column = ["--url-column", self._url_column] if self._url_column else []
        return [*map(str, self.inputs), *hosts, *column]

    def save_access(self, store: Store) -> None:
        """For `review` and `prep`."""
        folder = store.folder.stat().st_ino
        with store.write(ACCESS) as draft:
            draft.data = {"hosts": self._allowed, "url_column": self._url_column, "folder": folder}

    def keep(self, images: Sequence[str]) -> Path:
        """Fetch these for good, however much room they take, and return their root."""
        self.cache.capacity = sys.maxsize
        for image in self.cache.ahead([x for x in images if x in self.cache.addresses]):
            try:
                self.cache.fetch(image)
            except BadFileError as error:
                log.warning("%s", error)
        return self.cache.root

    def of(self, image: str, known: FileIdentity | None = None, load: Load = None) -> FileIdentity:
        """Only an image that is being worked on is looked at."""
        if self.cache.is_held(image):
            return replace(super().of(image, known, load), version=self._version(image))
        if (known := known or self._seen.get(image)) and self.holds(image, known):
            return known
        raise BadFileError(f"{image} has not been fetched")

    def is_untouched(self, image: str, known: FileIdentity) -> bool:
        return known.version is not None and known.version == self._version(image)

    def holds(self, image: str, known: FileIdentity) -> bool:
        if is_same := self.is_untouched(image, known):
            self._seen[image] = known
        return is_same

    def is_probably(self, image: str, known: FileIdentity) -> bool:
        return self.is_untouched(image, known)

    def _version(self, image: str) -> str | None:
        address = self.cache.addresses.get(image)
        return address.version if address else None


def _kept(text: str) -> str:
    """What a job records of an address. Its version stands in for any query."""
    if is_bucket(text):
        return text.rstrip("/")
    address = Address.on_web(text)
    return address.shown + (address.version if HIDDEN in address.shown else "")
