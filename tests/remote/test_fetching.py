import shutil
import time
from email.utils import formatdate
from pathlib import Path

import numpy as np
import pytest
from helpers import by_image, contents, correct, judge, pixels, rows
from user_files import tiff
from web_server import CUT, DROP, TRICKLE, UNANNOUNCED, WebServer

import plantseg
from plantseg.errors import BadFileError, UsageError
from plantseg.remote.address import Address
from plantseg.remote.cache import ImageCache
from plantseg.remote.scratch import PREFIX, scratch_folder
from plantseg.remote.web import retry_after
from plantseg.review.routes import create_app
from plantseg.review.session import Session
from plantseg.store.remote import RemoteImages
from plantseg.tasks import DEFAULT_TASKS


def results(column="plant_pixels"):
    """By file name: a figure, or the error."""
    return {Path(k).name: row["error"] or row[column] for k, row in by_image().items()}


def numbered(last):
    return [f"/{n}.png" for n in range(1, last + 1)]


def cache_of(server, paths, **options):
    addresses = {path[1:]: Address.on_web(server.url + path, is_own=True) for path in paths}
    return ImageCache(addresses, (), options.get("connections"))


def test_an_archive_is_measured_through_faults_and_a_rerun_asks_for_the_rest(
    server, archive, predict, sheet
):
    server.files["/page.png"] = b"\n<!DOCTYPE html><html><body>Please log in</body></html>"
    server.faults |= {
        "/1.png": [DROP, DROP, CUT],
        "/2.png": [(500, {}), (429, {})],
        "/3.png": [UNANNOUNCED],
        "/moved.png": [(302, {"Location": "/4.png"})],
        "/5.png": [(500, {})] * 5,
        "/loop.png": [(301, {"Location": "loop.png"})] * 99,
    }
    paths = [*numbered(3), "/moved.png", "/5.png", "/gone.png", "/page.png", "/loop.png"]
    report = predict(archive(*paths, species=list("abcdefgh")))
    assert (report.counts.ok, report.counts.failed, report.exit_code) == (4, 4, 1)
    cause = f"cannot fetch {server.url}"
    assert results() == {
        **{"1.png": "10", "2.png": "20", "3.png": "30", "moved.png": "40"},
        "5.png": f"{cause}/5.png: the server answered 500 Internal Server Error",
        "gone.png": f"{cause}/gone.png: the server answered 404 Not Found",
        "page.png": f"{cause}/page.png: it is a web page, not an image",
        "loop.png": f"{cause}/loop.png: it redirects more than 10 times",
    }
    assert (results("species")["moved.png"], server.paths.count("/gone.png")) == ("d", 1)
    assert pixels("out/127.0.0.1/2.png").sum() == 20 * 255
    assert report.settings["input_root"] == "dwca.zip"
    assert not any(Path("tmp").iterdir())

    server.requests.clear()
    server.faults.clear()
    server.files |= dict.fromkeys(["/gone.png", "/page.png", "/loop.png"], sheet(9))
    counts = predict("dwca.zip").counts
    assert (counts.ok, counts.reused) == (8, 4)
    assert sorted(server.paths) == sorted(paths[4:])


def test_only_what_needs_the_pixels_fetches_them_again(server, archive, predict):
    predict(archive(*numbered(3)), task=None, model="herbarium-sheets")
    server.requests.clear()
    shutil.copytree("out", "copy")
    shutil.move("dwca.zip", "moved.zip")
    assert predict("moved.zip", "copy", dpi=254).counts.reused == 3
    assert not server.requests

    correct("copy/127.0.0.1/2.png")
    predict("moved.zip", "copy")
    assert by_image("copy")["127.0.0.1/2.png"]["area_cm2"] == "0.01"
    assert server.paths == ["/2.png"]
    predict("moved.zip", "copy", cutouts=True)
    assert len(contents("copy/cutouts")) == 3
    assert len(server.paths) == 4


def test_overwrite_notices_a_replaced_scan_that_was_accepted(server, archive, predict, sheet):
    predict(archive(*numbered(2)))
    for n in (1, 2):
        judge(f"127.0.0.1/{n}.png", "accepted")
    predict("dwca.zip")
    server.files["/1.png"] = sheet(7)
    assert predict("dwca.zip", overwrite=True).counts.reused == 1
    assert results() == {"1.png": "70", "2.png": "20"}
    assert [verdict == "accepted" for verdict in results("verdict").values()] == [False, True]


def test_an_image_is_known_by_its_pixels_while_it_is_read(server):
    """A scale from `review` is looked up by them, even after --overwrite discarded the record."""
    images, name = RemoteImages([f"{server.url}/1.png"]), "127.0.0.1/1.png"
    with images.cache:
        with pytest.raises(BadFileError, match="has not been fetched"):
            images.of(name)
        with images.cache.holding(name):
            assert images.of(name).pixels


def test_the_images_that_choose_the_task_are_fetched_once(server, archive, predict, monkeypatch):
    seen = []
    monkeypatch.setattr(
        "plantseg.batch.plan.choose_task", lambda root, _: seen.extend(contents(root))
    )
    predict(archive(*numbered(12)), task=None)
    assert len(seen) == 6
    assert sorted(server.paths) == sorted(numbered(12))


def test_a_run_that_fetched_nothing_does_not_settle_the_task(archive, predict, monkeypatch):
    def choose(root, _):
        return "herbarium" if contents(root) else None

    monkeypatch.setattr("plantseg.batch.plan.choose_task", choose)
    monkeypatch.setitem(DEFAULT_TASKS, "predict", "phenobench")
    archive(*numbered(2))
    assert plantseg.predict("dwca.zip", "out").task == "phenobench"
    report = plantseg.predict("dwca.zip", "out", allow_host="127.0.0.1")
    assert (report.task, report.counts.ok) == ("herbarium", 2)
    with pytest.raises(UsageError, match="another job"):
        plantseg.predict("dwca.zip", "out", task="phenobench")


def test_shards_share_the_images_out(server, archive, predict):
    archive(*numbered(12))
    done = [predict("dwca.zip", shard=f"{n}/2").counts.ok for n in range(2)]
    assert min(done) > 0
    assert predict("dwca.zip").counts.reused == sum(done) == len(server.requests) == 12


def test_more_addresses_are_the_same_job_and_fewer_are_not(server, predict):
    one, two = (server.url + path for path in numbered(2))
    predict(one, allow_host=None)
    assert predict([one, two], allow_host=None).counts.reused == 1
    with pytest.raises(UsageError, match="another job"):
        predict(two, allow_host=None)


def test_a_host_gets_only_a_few_requests_at_once(server, archive, predict):
    server.delay = 0.02
    predict(archive(*numbered(12)), connections=2)
    assert 1 <= server.most_at_once <= 2


def test_retry_after_pauses_the_whole_host(server):
    server.faults |= {
        "/1.png": [(429, {"Retry-After": 0.3})],
        "/3.png": [(503, {"Retry-After": 7200})],
    }
    with cache_of(server, numbered(4), connections=1) as cache:
        cache.fetch_all(["1.png", "2.png"])
        first, *later = (when for _, when, *_ in server.requests)
        assert len(later) == 2 and min(later) >= first + 0.3
        for image in ("3.png", "4.png"):
            with pytest.raises(BadFileError, match="left alone for 120 minutes"):
                cache.fetch(image)
    assert "/4.png" not in server.paths
    assert retry_after(formatdate(time.time() + 1000, usegmt=True)) == pytest.approx(1000, abs=100)
    assert [retry_after(x) for x in ("", "soon", "nan", "-1")] == [None, None, None, 0]


def test_a_dead_host_is_given_up(monkeypatch):
    monkeypatch.setattr("plantseg.remote.web.UNREACHABLE", 2)
    with WebServer() as closed:
        pass
    with cache_of(closed, numbered(3)) as cache:
        for image, cause in [("1", "cannot be reached"), ("2", "cannot be"), ("3", "the last 2")]:
            with pytest.raises(BadFileError, match=cause):
                cache.fetch(f"{image}.png")


@pytest.mark.parametrize(("status", "cause"), [(503, "the last 2"), (500, "answered 500")])
def test_so_is_one_that_is_out_of_service_but_not_for_its_broken_files(
    server, monkeypatch, status, cause
):
    monkeypatch.setattr("plantseg.remote.web.UNREACHABLE", 2)
    server.faults |= {path: [(status, {})] * 5 for path in numbered(3)}
    with cache_of(server, numbered(3), connections=1) as cache:
        cache.fetch_all(["1.png", "2.png"])
        with pytest.raises(BadFileError, match=cause):
            cache.fetch("3.png")
    assert ("/3.png" in server.paths) == (status == 500)


def test_size_and_time_are_capped(server, monkeypatch):
    monkeypatch.setattr("plantseg.remote.cache.LARGEST", 10**6)
    monkeypatch.setattr("plantseg.remote.cache.LARGEST_UNANNOUNCED", 10**6)
    server.files["/1.png"] = server.files["/2.png"] = server.files["/1.png"] + bytes(10**6)
    server.files["/3.png"] += bytes(10**5)
    server.faults |= {"/2.png": [UNANNOUNCED], "/3.png": [TRICKLE]}
    with cache_of(server, numbered(3)) as cache:
        for image in ("1.png", "2.png"):
            with pytest.raises(BadFileError, match="over the limit of 1 MB"):
                cache.fetch(image)
        monkeypatch.setattr("plantseg.remote.cache.LONGEST_SECONDS", 0.1)
        with pytest.raises(BadFileError, match="it took over"):
            cache.fetch("3.png")
        assert not contents(cache.root)


def test_the_cache_keeps_to_its_size(server):
    server.files = {path: content.ljust(1000, b"\0") for path, content in server.files.items()}
    with cache_of(server, numbered(12)) as cache:
        cache.capacity = 3500
        for image in cache.ahead(list(cache.addresses)):
            assert cache.fetch(image).read_bytes() == server.files[f"/{image}"]
            assert len(list(cache.root.iterdir())) <= 3
            cache.done(image)
        assert len(server.requests) == 12
        for image in ("1.png", "2.png", "3.png", "1.png", "4.png"):
            cache.fetch(image)
        assert sorted(contents(cache.root)) == ["1.png", "3.png", "4.png"]


def test_a_killed_runs_cache_is_cleared_and_a_running_ones_is_not():
    (left := Path("tmp", f"{PREFIX}killed", "images")).mkdir(parents=True)
    with scratch_folder() as running, scratch_folder():
        assert running.exists() and not left.parent.exists()


def test_a_file_that_is_no_single_image_fails_by_its_own_name(server, archive, predict):
    server.files["/pages.tif"] = tiff(np.zeros((2, 20, 20, 3), np.uint8), photometric="rgb")
    server.files["/cut.png"] = server.files["/1.png"][:60]
    predict(archive("/pages.tif", "/cut.png"))
    assert "has 2 pages; download it" in results()["pages.tif"]
    assert results()["cut.png"].startswith("cannot read 127.0.0.1/cut.png: ")


def test_review_shows_and_corrects_a_fetched_image_and_prep_takes_it(server, archive, predict):
    predict(archive(*numbered(3)))
    server.requests.clear()
    http = create_app(session := Session(Path("out")), "token").test_client()
    assert not server.requests
    entry = session.catalogue.named("127.0.0.1/2.png")
    record = session.folder.record(entry.image)
    assert session.pictures.preview(record).pixels[:3, 0, 0].tolist() == [30, 30, 240]
    place = f"/token/api/images/{entry.number}"
    correct("out/127.0.0.1/2.png")
    assert dict(http.get(place).json["figures"])["plant_pixels"] == 100
    assert server.paths == ["/2.png"]
    assert "dwca.zip --allow-host 127.0.0.1" in http.get("/token/api/training").text
    session.poll(finish=True)
    assert predict("dwca.zip").counts.reused == 3
    assert (results()["2.png"], server.paths) == ("100", ["/2.png"])

    judge("127.0.0.1/3.png", "accepted")
    assert plantseg.prep("out", out="data").counts.ok == 2
    assert {server.files["/2.png"], server.files["/3.png"]} <= set(contents("data").values())
    assert "/1.png" not in server.paths and len(rows("data/images.csv")) == 2


def test_the_command_line_takes_an_address(cli, server):
    ran = cli("predict", f"{server.url}/2.png", "--out", "out", "--task", "herbarium")
    assert (ran.code, results()) == (0, {"2.png": "20"})
    Path("a.png").write_bytes(server.files["/1.png"])
    for arguments, problem in [
        ([f"{server.url}/2.png", "a.png"], "a run of their own"),
        (["a.png", "--allow-host", "a", "--allow-host", "b"], "is for images that are fetched"),
        ([f"{server.url}/dwca.zip"], "download it"),
        (["ftp://127.0.0.1/a.png"], "not a valid http"),
        (["a.png", "--metadata", f"{server.url}/list.csv?k=hush"], "metadata must be on this"),
        (["a.png", "--out", "s3://bucket/out"], "out must be on this machine"),
    ]:
        ran = cli("predict", *arguments, *["--out", "other"] * ("--out" not in arguments))
        assert ran.code == 2 and problem in ran.err and "hush" not in ran.err
    assert not Path("other").exists()
