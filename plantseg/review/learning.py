"""The requests by which the page teaches and trains."""

import logging
from typing import Any

from flask import Blueprint, Response, abort, request

from plantseg.review.comparison import PLACE, SIDES
from plantseg.review.marking import Markings, Marks
from plantseg.review.session import Session
from plantseg.review.teaching import Teaching
from plantseg.review.training import Training
from plantseg.review.windows import Windows

log = logging.getLogger(__name__)


class Learning:
    def __init__(self, session: Session) -> None:
        self._session, self.teaching, windows = session, Teaching(session), Windows(session)
        self.marks = Marks(session, self.teaching, windows)
        self.training = Training(session, self.teaching, windows)

    def close(self) -> None:
        """Training stops. The last clicks are still applied, so that the tables show them."""
        self.training.worker.stop()
        self.training.worker.wait()
        if self.teaching.worker.is_busy:
            log.info("Deciding the batch again from your last clicks.")
        self.teaching.worker.wait()

    def api(self) -> Blueprint:
        api, catalogue, training = (
            Blueprint("learn", __name__),
            self._session.catalogue,
            self.training,
        )
        orders = {"start": training.start, "stop": training.worker.stop}
        orders |= {"take": training.take, "discard": training.discard}

        @api.get("/learning")
        def overview() -> dict[str, Any]:
            is_predicted = self._session.folder.job["command"] == "predict"
            return {
                "teaches": bool(self.teaching.classes),
                "trains": is_predicted,
            } | training.brief()

        @api.get("/teaching")
        def teaching() -> dict[str, Any]:
            return self.teaching.status() if self.teaching.classes else abort(404)

        @api.get("/marks/<int:number>")
        def marks(number: int) -> dict[str, Any]:
            return self.marks.describe(catalogue.get(number))

        @api.post("/marks/<int:number>")
        def mark(number: int) -> dict[str, Any]:
            return self.marks.apply(catalogue.get(number), Markings.model_validate(request.json))

        @api.get("/training")
        def status() -> dict[str, Any]:
            return training.status()

        @api.post(f"/training/<any{tuple(orders)}:order>")
        def order(order: str) -> dict[str, Any]:
            orders[order]()
            return training.status()

        @api.get(f"/training/<int:number>/<any{SIDES}:side>")
        def picture(number: int, side: str) -> Response:
            path = self._session.folder.store.folder / PLACE / f"{number}-{side}.jpg"
            return Response(path.read_bytes(), mimetype="image/jpeg")

        return api
