"""The server answers only its own page, and only about its own folder."""

import json
from pathlib import Path

import pytest
from helpers import contents

from plantseg.review.guard import MAX_REQUEST

EDIT = {"kind": "edit", "view": "mask", "tool": "erase", "points": [[20, 20]]}


@pytest.fixture
def client(batch, connect):
    batch("herbarium")
    return connect()


def test_a_request_needs_the_token_and_the_pages_own_host_and_origin(client):
    result = client.get("images/0").json["result"]
    body, before = json.dumps({"result": result, "actions": [EDIT]}), contents("out")

    def post(path="/token/api/images/0", data=body, kind="application/json", **headers):
        return client.http.post(path, data=data, content_type=kind, headers=headers).status_code

    for path in ("/", "/static/main.js", "/tokens/", "/é/api/folder"):
        assert client.http.get(path).status_code == 403
    assert post("/other/api/images/0") == 403
    assert post(Host="plants.invalid") == 400
    assert post(Origin="http://localhost:1") == post(Origin="null") == 403
    assert post(kind="text/plain") == 415
    assert post(data=body + " " * MAX_REQUEST) == 413
    assert contents("out") == before
    assert post(Host="localhost:9000", Origin="http://localhost:9000") == 200  # through a tunnel


@pytest.mark.parametrize(
    "action",
    [
        EDIT | {"tool": "merge"},
        EDIT | {"points": []},
        EDIT | {"points": [[10**12, 0]]},
        EDIT | {"width": 10**6},
        {"kind": "scale", "mm_per_pixel": -1},
        {"kind": "verdict", "verdict": "fine"},
    ],
)
def test_a_malformed_action_changes_nothing(client, action):
    before = contents("out", "*.*[gv]")
    assert client.act("a.png", action).status_code == 400
    assert contents("out", "*.*[gv]") == before


def test_a_record_cannot_lead_outside_the_folder(client, connect):
    assert client.get("images/3").status_code == 400
    assert client.http.get("/token/static/../guard.py").status_code == 404
    journal = Path("out/.plantseg/journal-0-of-1.jsonl")
    journal.write_text(journal.read_text().replace('"masks":"a.png"', '"masks":"../in/a.png"'))
    client = connect()
    assert "outside" in client.get(client.path("a.png")).json["error"]
