"""Fetched images, as files in a folder of bounded size.

All the fetching and bookkeeping is done by one thread's event loop, so nothing needs a lock.
"""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from plantseg.errors import BadFileError
from plantseg.io.images.formats import HEAD, sniff
from plantseg.remote.address import Address, FetchError
from plantseg.remote.buckets import read_object
from plantseg.remote.scratch import scratch_folder

if TYPE_CHECKING:
    from plantseg.remote.web import WebClient

CAPACITY = 10**9  # bytes
LARGEST = 500 * 10**6
LARGEST_UNANNOUNCED = 100 * 10**6  # this much room is kept for an image of unknown size
LONGEST_SECONDS = 600  # for one image's bytes
AHEAD = 32  # images that are being fetched, or that wait for their turn
TO_A_HOST, TO_A_BUCKET = 4, 16  # requests at once


@dataclass
class _Entry:
    download: "asyncio.Task[None]"
    size: int = 0  # bytes that it has, or that are kept for it
    holders: int = 0
    is_awaited: bool = False  # it was fetched ahead, and its work is not done


class ImageCache(ExitStack):
    """An image is at `root / name` while it is held, and afterwards until its room is needed."""

    def __init__(
        self, addresses: Mapping[str, Address], allowed: Collection[str], connections: int | None
    ) -> None:
        super().__init__()
        self.addresses, self._allowed, self._connections = addresses, allowed, connections
        self.root, self.capacity = self.enter_context(scratch_folder()), CAPACITY
        self._entries: dict[str, _Entry] = {}  # the least recently used comes first
        self._loop, self._freed = asyncio.new_event_loop(), asyncio.Event()
        # Buckets are read on these threads, of which a small machine would have only a few.
        self._loop.set_default_executor(ThreadPoolExecutor(max(AHEAD, connections or 0)))
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.callback(self._stop)

    @contextmanager
    def holding(self, image: str) -> Iterator[Path]:
        """Fetch the image if need be, or raise `BadFileError`."""
        if image not in self.addresses:
            raise BadFileError(f"the address of {image} is no longer listed, or was not kept")
        try:
            self._run(self._hold(image))
            yield self.root / image
        finally:
            self._loop.call_soon_threadsafe(self._release, image)

    def is_held(self, image: str) -> bool:
        return bool((entry := self._entries.get(image)) and entry.holders and entry.download.done())

    def fetch(self, image: str) -> Path:
        """For a file that is read at once. It is now the last that would make room for others."""
        with self.holding(image) as path:
            return path

    def fetch_all(self, images: Sequence[str]) -> None:
        """At once. Those that fail are simply absent."""
        for image in self.ahead(images):
            self._loop.call_soon_threadsafe(self._let_go, image, False)

    def ahead(self, images: Sequence[str], stop: object = False) -> Iterator[str]:
        """Yield the images as they arrive or fail, until `stop` is true. Call `done` for each."""
        arrived: queue.SimpleQueue[str] = queue.SimpleQueue()
        places, left = asyncio.Semaphore(max(AHEAD, 2 * (self._connections or 0))), len(images)
        work = asyncio.run_coroutine_threadsafe(self._lanes(images, places, arrived), self._loop)
        try:
            while left and not stop:
                try:
                    image = arrived.get(timeout=0.1)
                except queue.Empty:
                    if work.done():
                        work.result()
                    continue
                self._loop.call_soon_threadsafe(places.release)
                left -= 1
                yield image
        finally:
            if not self._loop.is_closed():
                work.cancel()

    def done(self, image: str) -> None:
        """Its file is needed no more."""
        self._loop.call_soon_threadsafe(self._let_go, image, True)

    async def _lanes(
        self, images: Sequence[str], places: asyncio.Semaphore, arrived: "queue.SimpleQueue[str]"
    ) -> None:
        """Each host has its own, so that a slow one holds up no other."""

        async def lane(shared: Iterator[str]) -> None:
            for image in shared:
                await places.acquire()
                (entry := self._entry(image)).is_awaited = True
                await asyncio.wait([entry.download])
                arrived.put(image)

        by_host = defaultdict(list)
        for image in images:
            address = self.addresses[image]
            by_host[address.host, TO_A_HOST if address.size is None else TO_A_BUCKET].append(image)
        async with asyncio.TaskGroup() as lanes:
            for (_, usual), own in by_host.items():
                shared = iter(own)
                for _ in range(min(self._connections or usual, len(own))):
                    lanes.create_task(lane(shared))

    def _entry(self, image: str) -> _Entry:
        entry = self._entries.pop(image, None) or _Entry(asyncio.create_task(self._download(image)))
        self._entries[image] = entry
        return entry

    async def _hold(self, image: str) -> None:
        (entry := self._entry(image)).holders += 1
        await asyncio.shield(entry.download)

    def _release(self, image: str) -> None:
        self._entries[image].holders -= 1
        self._tidy(image, discard=False)

    def _let_go(self, image: str, discard: bool) -> None:
        if entry := self._entries.get(image):
            entry.is_awaited = False
            self._tidy(image, discard)

    def _tidy(self, image: str, discard: bool) -> None:
        """A failure is forgotten once it has been seen, so that asking again tries again."""
        if _is_idle(entry := self._entries[image]):
            if entry.download.cancelled() or entry.download.exception() or discard:
                self._empty(image)
                del self._entries[image]
            self._freed.set()

    def _empty(self, image: str) -> None:
        self._entries[image].size = 0
        self._freed.set()
        with suppress(OSError):  # it never arrived
            (path := self.root / image).unlink()
            for folder in path.relative_to(self.root).parents[:-1]:
                (self.root / folder).rmdir()

    async def _download(self, image: str) -> None:
        address = self.addresses[image]
        try:
            if address.size is None:
                await self._web.fetch(address, partial(self._save, image))
            else:
                await self._save(image, address.size, read_object(address))
        except FetchError as error:
            raise BadFileError(f"cannot fetch {address.shown}: {error}") from None

    async def _save(self, image: str, size: int | None, chunks: AsyncIterator[bytes]) -> None:
        limit = LARGEST_UNANNOUNCED if size is None else LARGEST
        too_large = FetchError(f"it is over the limit of {limit // 10**6} MB; download it first")
        if (room := limit if size is None else size) > limit:
            raise too_large
        await self._reserve(image, room)
        path, head, written = self.root / image, b"", 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                async with asyncio.timeout(LONGEST_SECONDS) as timer:
                    async for chunk in chunks:
                        if (written := written + len(chunk)) > room:
                            raise too_large
                        if len(head) < HEAD and len(head := head + chunk[:HEAD]) >= HEAD:
                            _check_is_image(head)
                        file.write(chunk)
            _check_is_image(head)
        except BaseException as error:
            self._empty(image)
            if isinstance(error, TimeoutError) and timer.expired():
                raise FetchError(f"it took over {LONGEST_SECONDS // 60} minutes") from None
            raise
        self._entries[image].size = written
        self._freed.set()

    async def _reserve(self, image: str, size: int) -> None:
        """Room is kept for the whole file first, so no two halves can wait for each other."""
        while size + sum(entry.size for entry in self._entries.values()) > self.capacity:
            if idle := next((k for k, entry in self._entries.items() if _is_idle(entry)), None):
                self._tidy(idle, discard=True)
            else:
                self._freed.clear()
                await self._freed.wait()
        self._entries[image].size = size

    @cached_property
    def _web(self) -> "WebClient":
        from plantseg.remote.web import WebClient  # slow to import

        return WebClient(self._allowed, self._connections or TO_A_HOST)

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _stop(self) -> None:
        async def finish() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            tasks |= {entry.download for entry in self._entries.values()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._loop.shutdown_asyncgens()
            if "_web" in vars(self):
                await self._web.close()

        self._run(finish())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


def _is_idle(entry: _Entry) -> bool:
    return entry.download.done() and not (entry.holders or entry.is_awaited)


def _check_is_image(head: bytes) -> None:
    if sniff(head) is None:
        is_page = head.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<")
        raise FetchError("it is a web page, not an image" if is_page else "it is not an image")
