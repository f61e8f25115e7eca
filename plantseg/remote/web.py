"""Fetch over HTTP, politely: a few requests to a host at once, and again only what may pass."""

import asyncio
import math
import socket
import ssl
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from http.client import responses
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import certifi
from yarl import URL

from plantseg._version import __version__
from plantseg.io.addresses import WEB_ADDRESS
from plantseg.remote.address import Address, FetchError
from plantseg.remote.guard import is_among, is_forbidden, public_socket

# Is given the size that was announced, if any, and the bytes.
Save = Callable[[int | None, AsyncIterator[bytes]], Awaitable[None]]

BACKOFF = 0.5, 1, 2, 4  # seconds before each further attempt
MAX_PAUSES, LONGEST_PAUSE = 10, 300  # that a server may ask for with Retry-After; seconds
CONNECT_SECONDS, SILENT_SECONDS = 15, 60
MAX_REDIRECTS = 10
UNREACHABLE, REST_SECONDS = 20, 60  # after so many images in a row, a host is left for so long
REDIRECTS, PASSING = {301, 302, 303, 307, 308}, {408, 425, 429, 500, 502, 503, 504}
UNAVAILABLE = {429, 502, 503}  # these speak of the host, whereas a 500 may be one file's
HEADERS = {
    "User-Agent": f"plantseg/{__version__}",
    "Accept": "image/jpeg,image/tiff,image/png,*/*;q=0.5",
    "Accept-Encoding": "identity",
}


@dataclass
class Host:
    turns: asyncio.Semaphore
    is_public: bool = False  # once it has been looked up
    paused_until: float = 0.0
    unreached: int = 0  # images in a row
    last_unreached: float = 0.0

    async def wait_out_pause(self) -> None:
        if self.unreached >= UNREACHABLE and time.monotonic() < self.last_unreached + REST_SECONDS:
            raise FetchError(f"its host was unavailable for the last {UNREACHABLE} images")
        while (left := self.paused_until - time.monotonic()) > 0:
            if left > LONGEST_PAUSE:
                raise FetchError(f"its host asks to be left alone for {left / 60:,.0f} minutes")
            await asyncio.sleep(left)


class PassingError(FetchError):
    """Another attempt may succeed."""

    def __init__(self, cause: str, paused: bool = False, unreached: Host | None = None) -> None:
        super().__init__(cause)
        self.paused, self.unreached = paused, unreached


class WebClient:
    """It is made and used in one event loop."""

    def __init__(self, allowed: Collection[str], connections: int) -> None:
        self._allowed, self._proxies = allowed, getproxies()
        self._hosts: dict[str, Host] = defaultdict(lambda: Host(asyncio.Semaphore(connections)))
        context = ssl.create_default_context()
        context.load_verify_locations(certifi.where())  # Python on macOS may have no others
        self._open, self._guarded = (
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(ssl=context, socket_factory=factory),
                headers=HEADERS,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(
                    sock_connect=CONNECT_SECONDS, sock_read=SILENT_SECONDS
                ),
            )
            for factory in (None, public_socket)
        )

    async def close(self) -> None:
        await self._open.close()
        await self._guarded.close()

    async def fetch(self, address: Address, save: Save) -> None:
        delays, pauses = list(BACKOFF), 0
        while True:
            try:
                return await self._follow(address, save)
            except PassingError as error:
                if error.paused and (pauses := pauses + 1) <= MAX_PAUSES:
                    await asyncio.sleep(BACKOFF[0])  # in case the pause was for no time at all
                elif delays:
                    await asyncio.sleep(delays.pop(0))
                else:
                    if host := error.unreached:
                        host.unreached, host.last_unreached = host.unreached + 1, time.monotonic()
                    raise

    async def _follow(self, address: Address, save: Save) -> None:
        """Each step of a redirect is checked, and counts against its own host."""
        first = url = _parsed(address.text)
        allowed = {*self._allowed, *([str(first.host)] if address.is_own else [])}
        for _ in range(MAX_REDIRECTS + 1):
            is_allowed = is_among(str(url.host), url.port, allowed)
            if (location := await self._request(url, is_allowed, save)) is None:
                return
            url = _parsed(location, base=url)
            if url.origin() == first.origin() and not url.raw_user:
                url = url.with_user(first.user).with_password(first.password) if first.user else url
        raise FetchError(f"it redirects more than {MAX_REDIRECTS} times")

    async def _request(self, url: URL, is_allowed: bool, save: Save) -> str | None:
        """Save the answer, or return where it redirects to."""
        host, proxy = self._hosts[str(url.host)], self._proxy(url)
        session = self._open if is_allowed or proxy else self._guarded
        async with host.turns:
            await host.wait_out_pause()
            try:
                async with asyncio.timeout(CONNECT_SECONDS + SILENT_SECONDS):
                    if not (is_allowed or host.is_public):
                        await _refuse_private(url)
                        host.is_public = True
                    response = await session.get(url, allow_redirects=False, proxy=proxy)
                if response.status not in UNAVAILABLE:
                    host.unreached = 0
                async with response:
                    if response.status in REDIRECTS and "Location" in response.headers:
                        return response.headers["Location"]
                    _check_status(response, host)
                    is_packed = "Content-Encoding" in response.headers
                    size = None if is_packed else response.content_length
                    await save(size, response.content.iter_any())
                    return None
            except aiohttp.ClientSSLError as error:
                cause = getattr(error.__cause__, "verify_message", "the handshake failed")
                raise FetchError(f"the connection is not secure ({cause})") from None
            except (socket.gaierror, aiohttp.ClientConnectorDNSError):
                cause = f"{url.host} cannot be found"
                if proxy and not is_allowed:  # some clusters leave all names to their proxy
                    cause += f"; to leave that to the proxy, pass --allow-host {url.host}"
                raise PassingError(cause, unreached=host) from None
            except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
                whom = "the proxy" if proxy else url.host
                raise PassingError(f"{whom} cannot be reached", unreached=host) from None
            except TimeoutError:
                raise PassingError("the server fell silent", unreached=host) from None
            except aiohttp.ClientHttpProxyError as error:
                raise FetchError(f"the proxy answered {error.status}") from None
            except (aiohttp.InvalidURL, ValueError):
                raise FetchError("it is not a valid address") from None
            except aiohttp.ClientError:
                raise PassingError("the answer broke off, or was garbled") from None

    def _proxy(self, url: URL) -> str | None:
        """aiohttp's `trust_env` would also send a stranger the default login of .netrc."""
        proxy = self._proxies.get(url.scheme)
        if not proxy or proxy_bypass(f"{url.host}:{url.port}"):
            return None
        return proxy if "://" in proxy else f"http://{proxy}"


def _parsed(text: str, base: URL | None = None) -> URL:
    """Its path and query stay as they are spelt, since a signature may cover them."""
    subject = "it redirects to something that" if base else "it"
    try:
        text = urljoin(str(base), text) if base else text
        if not WEB_ADDRESS.match(text):
            raise FetchError(f"{subject} is not an http or https address")
        parts = urlsplit(text)
        rest = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        rest = quote(rest, safe="%/?:@!$&'()*+,;=[]", errors="surrogateescape")
        url = URL(str(URL(f"{parts.scheme}://{parts.netloc}")) + rest, encoded=True)
        if url.host and url.port:
            return url
    except ValueError:
        pass
    raise FetchError(f"{subject} is not a valid address")


async def _refuse_private(url: URL) -> None:
    loop = asyncio.get_running_loop()
    found = await loop.getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
    if any(map(is_forbidden, found)):
        raise FetchError(
            f"it leads to {url.host}, on this machine or a private network; "
            f"if you trust that host, pass --allow-host {url.host} to predict"
        )


def _check_status(response: aiohttp.ClientResponse, host: Host) -> None:
    if (status := response.status) == 200:
        return
    cause = f"the server answered {status} {responses.get(status, '')}".strip()
    if status not in PASSING:
        raise FetchError(cause)
    pause = retry_after(response.headers.get("Retry-After", ""))
    if pause is None and status == 429:
        pause = BACKOFF[-2]
    if pause is not None:
        host.paused_until = max(host.paused_until, time.monotonic() + pause)
    raise PassingError(cause, pause is not None, host if status in UNAVAILABLE else None)


def retry_after(header: str) -> float | None:
    """The seconds to wait, which the header gives as a number or as a date."""
    with suppress(ValueError, OverflowError):
        seconds = mktime_tz(date) - time.time() if (date := parsedate_tz(header)) else float(header)
        return max(seconds, 0) if math.isfinite(seconds) else None
    return None
