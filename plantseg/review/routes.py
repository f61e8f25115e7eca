"""The page's files, and its requests."""

import gzip
import json
import mimetypes
from dataclasses import fields
from typing import Any

from flask import Blueprint, Flask, Response, abort, request
from pydantic import ValidationError
from werkzeug.exceptions import HTTPException

from plantseg.errors import PlantsegError, UsageError
from plantseg.review.actions import Actions
from plantseg.review.catalogue import Filters
from plantseg.review.guard import guard
from plantseg.review.learning import Learning
from plantseg.review.pictures import Tile
from plantseg.review.session import Session
from plantseg.store.records import ImageRecord

# Browsers refuse a module of any other type, and Windows' registry may give `.js` another.
mimetypes.add_type("text/javascript", ".js")
PLACE = "<int:step>/<int:row>/<int:column>"


def create_app(session: Session, token: str, learning: Learning | None = None) -> Flask:
    app = Flask("plantseg.review", static_url_path=f"/{token}/static")
    app.add_url_rule(f"/{token}/", "page", lambda: app.send_static_file("index.html"))
    app.register_blueprint(_api(session), url_prefix=f"/{token}/api")
    app.register_blueprint((learning or Learning(session)).api(), url_prefix=f"/{token}/api")
    for kind in (HTTPException, PlantsegError, ValidationError, OSError):
        app.register_error_handler(kind, _error)
    guard(app, token)
    return app


def _api(session: Session) -> Blueprint:
    api, catalogue, folder = Blueprint("api", __name__), session.catalogue, session.folder

    def record_of(number: int) -> ImageRecord:
        return folder.record(catalogue.get(number).image)

    @api.get("/folder")
    def overview() -> Response:
        return _json(session.overview())

    @api.get("/values")
    def values() -> Response:
        return _json(catalogue.values(request.args["column"]))

    @api.get("/images")
    def images() -> Response:
        filters = Filters(**{f.name: request.args.get(f.name, "") for f in fields(Filters)})
        return _json(catalogue.select(folder, filters))

    @api.get("/images/<int:number>")
    def image(number: int) -> Response:
        return _json(session.describe(catalogue.get(number), request.args.get("tab", "")))

    @api.post("/images/<int:number>")
    def act(number: int) -> Response:
        return _json(session.act(catalogue.get(number), Actions.model_validate(request.json)))

    @api.get("/images/<int:number>/plots")
    def plots(number: int) -> Response:
        return _json(session.plots(catalogue.get(number)))

    @api.get("/images/<int:number>/markers/<int:left>/<int:top>/<int:right>/<int:bottom>")
    def markers(number: int, left: int, top: int, right: int, bottom: int) -> Response:
        window = slice(top, bottom), slice(left, right)
        return _json(session.markers(catalogue.get(number), window))

    @api.get("/images/<int:number>/thumbnail")
    def thumbnail(number: int) -> Response:
        entry = catalogue.get(number)
        record = record_of(number) if entry.has_result else None
        return _picture(session.pictures.thumbnail(entry.image, record), "jpeg")

    @api.get(f"/images/<int:number>/picture/{PLACE}")
    def picture(number: int, **place: int) -> Response:
        tile = Tile.of((record := record_of(number)).size, **place)
        return _picture(session.pictures.picture(record, tile), "jpeg")

    @api.get(f"/images/<int:number>/overlay/<view>/{PLACE}")
    def overlay(number: int, view: str, **place: int) -> Response:
        tile = Tile.of((record := record_of(number)).size, **place)
        views = {v.name: v for v in folder.task.editor.views_of(record.layers)}
        return _picture(
            session.pictures.overlay(record, views.get(view) or abort(404), tile), "png"
        )

    return api


def _json(value: Any, status: int = 200) -> Response:
    """The list of a large batch is megabytes long, and may have to pass through a tunnel."""
    content, headers = json.dumps(value, separators=(",", ":")).encode(), {}
    if len(content) > 10**5 and "gzip" in request.accept_encodings:
        content, headers = gzip.compress(content, 1), {"Content-Encoding": "gzip"}
    return Response(content, status, headers, mimetype="application/json")


def _picture(content: bytes, kind: str) -> Response:
    """The page puts a version in each address, so the browser may keep what it has."""
    headers = {"Cache-Control": "private, max-age=86400"}
    return Response(content, headers=headers, mimetype=f"image/{kind}")


def _error(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return _json({"error": error.description}, error.code or 500)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return _json({"error": f"{'.'.join(map(str, first['loc']))}: {first['msg']}"}, 400)
    status = 400 if isinstance(error, UsageError) else 500 if isinstance(error, OSError) else 409
    return _json({"error": str(error)}, status)
