"""A web server on the loopback interface, which misbehaves as it is told to."""

import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP, CUT, UNANNOUNCED, TRICKLE = "drop", "cut", "unannounced", "trickle"


class WebServer(ThreadingHTTPServer):
    """`files` are bytes by path. Each of a path's `faults` spoils one request, in turn.

    A fault is one of the words above, or a status with its headers.
    """

    request_queue_size = 128

    def __init__(self, host="127.0.0.1", delay=0.0):
        super().__init__((host, 0), Handler)
        self.url, self.delay = f"http://{host}:{self.server_port}", delay
        self.files, self.faults = {}, defaultdict(list)
        self.requests = []  # each as its path, its time, its whole target and its headers
        self.sent = Counter()  # whole files, by path
        self.at_once = self.most_at_once = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client may hang up at any time."""

    @property
    def paths(self):
        return [path for path, *_ in self.requests]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        with server.lock:
            server.requests.append((path, time.monotonic(), self.path, self.headers))
            fault = server.faults[path].pop(0) if server.faults[path] else None
            server.at_once += 1
            server.most_at_once = max(server.most_at_once, server.at_once)
        time.sleep(server.delay)
        with server.lock:
            server.at_once -= 1
        content = server.files.get(self.path, server.files.get(path))
        self.close_connection = isinstance(fault, str)
        if isinstance(fault, tuple) or content is None:
            status, headers = fault or (404, {})
            self._start(status, headers | {"Content-Length": 0})
        elif fault != DROP:
            self._start(200, {} if fault == UNANNOUNCED else {"Content-Length": len(content)})
            self.wfile.write(content[: len(content) // 2] if fault in (CUT, TRICKLE) else content)
            server.sent[path] += fault not in (CUT, TRICKLE)
            with suppress(OSError):
                while fault == TRICKLE:
                    self.wfile.write(b"\0")
                    time.sleep(0.02)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
