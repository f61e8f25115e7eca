"""`plantseg review`: a page in the browser, on which to check and correct a batch."""

import logging
import os
import sys
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path

from plantseg.commands.arguments import command
from plantseg.errors import UsageError
from plantseg.reports.report import Counts, Report
from plantseg.review.server import HOST, Server
from plantseg.review.session import Session
from plantseg.runtime.stopping import StopRequest

log = logging.getLogger(__name__)


@command
def serve_review(
    out: str | Path,
    *,
    port: int = 0,
    browser: bool = True,
    images: str | Path | None = None,
    announce: Callable[[str], object] = print,
) -> Report:
    """Serve an output folder until Ctrl-C. `announce` is given the page's address."""
    if not 0 <= port < 2**16:
        raise UsageError(f"--port takes a number up to {2**16 - 1}, not {port}")
    started, session = time.monotonic(), Session(Path(out), Path(images) if images else None)
    with StopRequest() as stop, Server(session, port) as server:
        log.info("Reviewing %s. Open this address, and press Ctrl-C here when you are done.", out)
        announce(server.address)
        if "SSH_CONNECTION" in os.environ:
            log.info(
                "On your own computer, first run: ssh -L %d:%s:%d THIS-HOST",
                server.port,
                HOST,
                server.port,
            )
        elif browser and _has_desktop():
            threading.Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        while not stop:
            time.sleep(0.1)
    states = session.overview()["states"]
    log.info("%s.", ", ".join(f"{count:,} {state}" for state, count in sorted(states.items())))
    return Report(
        command="review",
        task=session.folder.task.name,
        counts=Counts(ok=states.total() - states["failed"]),
        seconds=time.monotonic() - started,
        details=dict(states),
        stopped_by=stop.signal,
    )


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
