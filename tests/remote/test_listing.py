import threading
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from helpers import by_image
from user_files import archive_members, zipped

from plantseg.errors import UsageError
from plantseg.remote.address import Address
from plantseg.remote.cache import TO_A_BUCKET
from plantseg.remote.listing import read_listing
from plantseg.store.discovery import are_remote

SITE = "https://scans.example"  # these addresses are only listed, and never looked up


def listed(path, column=None):
    """The cells of each image, by its name without the host."""
    assert are_remote([Path(path)])
    found = read_listing([Path(path)], column)
    cells = {name: dict(found.rows.get(name, {}).items()) for name in found.addresses}
    assert all(cells[name] == dict(row) for name, row in found.rows.items())
    return {name.removeprefix("scans.example/"): own for name, own in cells.items()}


def archive(*tables):
    Path("dwca.zip").write_bytes(zipped(archive_members(*tables)))
    return "dwca.zip"


def test_each_image_of_an_archive_has_its_occurrence_and_its_own_row_of_media(caplog):
    names = "a.jpg", "b.jpg", "song.mp3", "mixed.jpg", "mixed.jpg", "lost.jpg"
    media = {
        "identifier": [f"{SITE}/{name}" for name in names],
        "type": ["StillImage", "", "Sound", "", "", ""],
        "creator": list("ABCDDE"),
    }
    found = listed(
        archive(
            ("Occurrence", "4321", {"species": ["None", "Poa", "Piper", "Viola"]}),
            ("Multimedia", "111239", media),
            ("Identification", "11", {"identifiedBy": ["Ann", "Bo"]}),
        )
    )
    assert {k: (x["species"], x["multimedia_creator"]) for k, x in found.items()} == {
        "a.jpg": ("Viola", "A"),
        "b.jpg": ("Viola", "B"),
        "mixed.jpg": ("Poa | Piper", "D"),
    }
    assert found["a.jpg"]["identification_identifiedBy"] == "Ann | Bo"
    assert "no record in dwca.zip are left out: 1" in caplog.text


def test_the_other_places_where_an_archive_has_addresses():
    core = "Occurrence", "12", {"associatedMedia": [f"{SITE}/a.jpg|{SITE}/b.jpg; {SITE}/c.jpg", ""]}
    assert list(listed(archive(core))) == ["a.jpg", "b.jpg", "c.jpg"]
    media = "Multimedia", "2", {"identifier": ["urn:uuid:1"], "accessURI": [f"{SITE}/d.jpg"]}
    assert list(listed(archive(core, media))) == list(listed(archive(media))) == ["d.jpg"]
    with pytest.raises(UsageError, match="lists the address of none"):
        listed(archive(("Occurrence", "1", {"species": ["Poa"]})))


def test_no_column_of_addresses_shows_a_query():
    terms = "identifier", "accessURI", "goodQualityAccessURI", "thumbnailAccessURI"
    media = "Multimedia", "1", {term: [f"{SITE}/a.jpg?k=hush"] for term in terms}
    core = "Occurrence", "1", {"references": [f"{SITE}/page?id=1"]}
    assert "hush" not in str(listed(archive(media)))
    (cells,) = listed(archive(core, media)).values()
    assert "hush" not in str(cells) and cells["references"] == f"{SITE}/page?id=1"


def test_an_archive_with_the_line_ends_of_windows():
    members = archive_members(
        ("Occurrence", "1", {"associatedMedia": [f"{SITE}/a.jpg"]}),
        ("Identification", "11", {"identifiedBy": ["Ann", "Bo"]}),
    )
    members = {name: text.replace("\n", "\r\n") for name, text in members.items()}
    members["meta.xml"] = members["meta.xml"].replace(" rowType", ' fieldsEnclosedBy="" rowType')
    Path("dwca.zip").write_bytes(zipped(members))
    assert listed("dwca.zip")["a.jpg"]["identification_identifiedBy"] == "Ann | Bo"


def test_manifests_and_recordings_are_passed_over():
    media = {
        "accessURI": [f"{SITE}/{name}" for name in ("a.jpg", "manifest", "song")],
        "format": ["image/jpeg", "application/ld+json", ""],
        "type": ["StillImage", "StillImage", ""],
        "other": ["", "", "http://purl.org/dc/dcmitype/Sound"],
    }
    members = archive_members(("Multimedia", "123", media))
    members["meta.xml"] = members["meta.xml"].replace("t/other", "http://purl.org/dc/terms/type")
    Path("dwca.zip").write_bytes(zipped(members))
    assert list(listed("dwca.zip")) == ["a.jpg"]


def test_a_missing_value_is_no_address():
    Path("list.csv").write_text(f"id,url\n1,NA\n2,{SITE}/a.jpg\n3,NULL")
    assert list(listed("list.csv")) == ["a.jpg"]


def test_an_unpacked_archive_is_read_only_within_its_folder():
    members = archive_members(("Multimedia", "1", {"identifier": [f"{SITE}/a.jpg"]}))
    Path("dwca").mkdir()
    for name, text in members.items():
        Path("dwca", name).write_text(text)
    assert list(listed("dwca")) == list(listed("dwca/meta.xml")) == ["a.jpg"]
    Path("dwca/Multimedia.csv").rename("Multimedia.csv")
    Path("dwca/meta.xml").write_text(members["meta.xml"].replace(">Multi", ">../Multi"))
    with pytest.raises(UsageError, match="there is no file"):
        listed("dwca")
    Path("dwca/a.jpg").touch()
    assert not are_remote([Path("dwca")])


def test_a_zip_of_images_is_to_be_unpacked(sheet):
    Path("scans.zip").write_bytes(zipped({"scans/a.png": sheet(1), "notes.txt": "a,b\n1,2"}))
    with pytest.raises(UsageError, match="holds images; unzip it"):
        listed("scans.zip")


def test_tables_and_bare_lists():
    path = Path("list.txt")
    path.write_text(f"# scans\n{SITE}/a.jpg\n\n{SITE}/1/full/800,/0/default.jpg\n", "utf-16")
    assert listed(path) == {"1/full/800,/0/default.jpg": {}, "a.jpg": {}}
    path.write_text(f"occurrenceID;url;taxon\n{SITE}/o?id=1;{SITE}/a.jpg;Poa\n{SITE}/o?id=2;;Poa")
    row = {"occurrenceID": f"{SITE}/o?id=1", "url": f"{SITE}/a.jpg", "taxon": "Poa"}
    assert listed(path) == {"a.jpg": row}
    path.write_text(f"small,large\n{SITE}/a.jpg,{SITE}/b.jpg")
    with pytest.raises(UsageError, match="under small and large; give --url-column"):
        listed(path)
    assert list(listed(path, "LARGE")) == ["b.jpg"]
    path.write_text(f"1,{SITE}/a.jpg\n2,{SITE}/b.jpg")
    with pytest.raises(UsageError, match="needs a first line of their names"):
        listed(path)


def test_names_are_safe_distinct_and_outlast_a_signature():
    paths = [
        *("a.jpg", "A.jpg", "a.jpg?id=1", "a.jpg?id=2", "get.php?token=1", "get.php?token=2", ""),
        *("../../a.jpg", "%2e%2e%2f%2e%2e%2fa.jpg", "b%5C..%00.jpg", ".plantseg/job.json", "a.vrt"),
        *("a@page2.tif", "é" * 999 + ".jpg", "b/" * 999 + "a.jpg", "media", "media/1"),
        *("iiif/c.jp2", "iiif/c.jp2/full/max/0/default.jpg", "a.jpg?sp=1", "a.jpg?sku=1"),
    ]
    Path("list.txt").write_text("\n".join(f"{SITE}/{path}" for path in paths), "utf-8")
    names = list(listed("list.txt"))
    assert len({name.casefold() for name in names}) == len(paths)
    for name in names:
        assert not any(part.startswith(".") for part in name.split("/"))
        assert not name.endswith(".vrt") and "@page" not in name
        (path := Path("cache", name)).parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    ends = "", "?X-Amz-Signature=1&X-Amz-Date=2", "?se=3&sig=4", "#top"
    signed = [Address.on_web(f"{SITE}/a%20b.jpg{end}") for end in ends]
    assert {(x.name, x.version) for x in signed} == {("scans.example/a b.jpg", signed[0].version)}


class Bucket(MemoryFileSystem):
    def find(self, path, **options):
        found = super().find(path, **options)
        return {key: x | {"ETag": self.cat_file(key).hex()} for key, x in found.items()}

    def cat_file(self, path, start=None, end=None):
        if start == 0:
            self.read.append(path)
        return super().cat_file(path, start, end)


def test_a_bucket_gets_all_its_connections_on_a_small_machine(predict, sheet, monkeypatch):
    class Waiting(Bucket):
        together = threading.Barrier(TO_A_BUCKET, timeout=20)

        def cat_file(self, path, start=None, end=None):
            if start == 0:
                self.together.wait()
            return super().cat_file(path, start, end)

    bucket = Waiting(skip_instance_cache=True)
    bucket.store, bucket.pseudo_dirs, bucket.read = {}, [""], []
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: bucket)
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    for index in range(TO_A_BUCKET):
        bucket.pipe_file(f"/bucket/{index}.png", sheet(index))
    assert predict("s3://bucket").counts.ok == TO_A_BUCKET


@pytest.mark.parametrize("scheme", ["s3", "gs"])
def test_a_prefix_is_named_as_a_folder_and_a_changed_object_is_done_again(
    scheme, predict, sheet, monkeypatch
):
    bucket = Bucket(skip_instance_cache=True)
    bucket.store, bucket.pseudo_dirs, bucket.read = {}, [""], []
    monkeypatch.setattr(fsspec, "filesystem", lambda name, **_: {scheme: bucket}[name])
    monkeypatch.setattr("plantseg.remote.buckets.CHUNK", 20)
    for name in ("in/a.png", "in/x/b.png", "in/notes.txt", "in/.old/c.png", "in2/d.png"):
        bucket.pipe_file(f"/bucket/{name}", sheet(1))
    assert predict(f"{scheme}://bucket/in/").counts.ok == 2
    bucket.pipe_file("/bucket/in/a.png", sheet(2))
    assert predict(f"{scheme}://bucket/in").counts.reused == 1
    assert {k: x["plant_pixels"] for k, x in by_image().items()} == {"a.png": "20", "x/b.png": "10"}
    assert sorted(bucket.read) == ["bucket/in/a.png", "bucket/in/a.png", "bucket/in/x/b.png"]
    for place, problem in [("bucket/none", "no images found"), ("me:hush@bucket", "any keys in")]:
        with pytest.raises(UsageError, match=problem):
            predict(f"{scheme}://{place}", "other")
