"""Only the person who started the server may use it.

Other users of the machine lack the token. Other web pages lack it too, and besides that a browser
gives their host name and origin.
"""

import secrets

from flask import Flask, Response, abort, request

MAX_REQUEST = 4 * 2**20  # bytes
LOOPBACK_NAMES = ["127.0.0.1", "localhost"]  # on any port, since a tunnel may change it
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, token: str) -> None:
    """The token is the first part of every path. A cookie would go to other ports' servers too."""
    app.config.update(TRUSTED_HOSTS=LOOPBACK_NAMES, MAX_CONTENT_LENGTH=MAX_REQUEST)

    @app.before_request
    def check() -> None:
        own_origin = f"http://{request.host}"  # which refuses a host that is not trusted
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that `plantseg review` printed.")
        if request.headers.get("Origin", own_origin) != own_origin:
            abort(403, "Requests from other pages are refused.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response
