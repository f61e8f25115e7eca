"""Serve a session on the loopback interface."""

import logging
import secrets
import threading
from typing import Self

from waitress import create_server, wasyncore

from plantseg.errors import PlantsegError, UsageError
from plantseg.review.guard import MAX_REQUEST
from plantseg.review.learning import Learning
from plantseg.review.routes import create_app
from plantseg.review.session import Session

log = logging.getLogger(__name__)

HOST = "127.0.0.1"
THREADS = 8  # more than a browser's six connections, so that an edit never waits for a picture
POLL_SECONDS = 1


class Server:
    """It answers from when it is entered. On leaving, it finishes the tables."""

    def __init__(self, session: Session, port: int = 0) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._session, self._stop, token = session, threading.Event(), secrets.token_urlsafe(24)
        self._sockets: dict[int, object] = {}
        self._learning = Learning(session)
        try:
            self._server = create_server(
                create_app(session, token, self._learning),
                map=self._sockets,
                host=HOST,
                port=port,
                threads=THREADS,
                max_request_body_size=MAX_REQUEST,
            )
        except OSError as error:
            raise UsageError(f"cannot use port {port}: {error.strerror}; choose another") from error
        self.port = int(self._server.effective_port)
        self.address = f"http://{HOST}:{self.port}/{token}/"
        self._threads = [threading.Thread(target=t, daemon=True) for t in (self._serve, self._poll)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._server.pull_trigger()
        for thread in self._threads:
            thread.join()
        self._server.task_dispatcher.shutdown(cancel_pending=False, timeout=60)
        wasyncore.close_all(self._sockets)
        self._learning.close()
        self._session.poll(finish=True)

    def _serve(self) -> None:
        while not self._stop.is_set():
            wasyncore.loop(POLL_SECONDS, map=self._sockets, count=1)

    def _poll(self) -> None:
        while not self._stop.wait(POLL_SECONDS):
            try:
                self._session.poll()
            except (OSError, PlantsegError) as error:  # such as a slip in review.csv
                self._session.report(str(error))
