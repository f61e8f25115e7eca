"""Fetched images: a kill among faults, the speed beside a disk's, and a very large archive.

Usage: python benchmarks/remote_inputs.py web|s3 [--sheets N] [--speed FOLDER]
       python benchmarks/remote_inputs.py archive

Every server is on the loopback interface. `s3` needs the s3 extra, and SeaweedFS's `weed` on the
PATH. A run is killed halfway through tiny sheets, among which a few are padded to overfill the
cache. With --speed, copies of a folder's JPEG sheets are timed instead.
"""

import argparse
import csv
import os
import re
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from contextlib import contextmanager, suppress
from itertools import cycle
from pathlib import Path

import numpy as np
from timing import PLANTSEG, measure

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from user_files import archive_members, encoded, zipped
from web_server import CUT, DROP, UNANNOUNCED, WebServer

from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.store.folder import Store
from plantseg.store.journal import IMAGE

DELAY = 0.2
LARGE_FILES, LARGE_BYTES = 10, 240 * 10**6
parser = argparse.ArgumentParser()
parser.add_argument("trial", choices=["web", "s3", "archive"])
parser.add_argument("--sheets", type=int, default=2000)
parser.add_argument("--speed", type=lambda text: Path(text).absolute())
args = parser.parse_args()
NAMES = [f"{index:05}.jpg" for index in range(args.sheets)]
LARGE = NAMES[args.sheets // 2 - 2 :][:LARGE_FILES]  # the kill falls among these
for name in [x for x in os.environ if re.search("_proxy$|^AWS_|^FSSPEC_", x, re.IGNORECASE)]:
    del os.environ[name]
os.environ |= {"no_proxy": "*", "AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
os.environ |= dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], os.devnull)


class Files:
    """Stands for the server's `files`, which would not fit in memory."""

    def get(self, path, default=None):
        file = Path("sheets", Path(path).name)
        return file.read_bytes() if file.exists() else default


def write_sheets(names):
    Path("sheets").mkdir()
    if args.speed:
        for name, source in zip(names, cycle(sorted(args.speed.glob("*.jpg")))):
            Path("sheets", name).symlink_to(source)
        return
    drawn = [generate_sheet(np.random.default_rng(seed), 128).image for seed in range(50)]
    for index, name in enumerate(names):
        pixels = np.roll(drawn[index % 50][::2, ::2], index // 50, axis=0)
        Path("sheets", name).write_bytes(encoded(pixels, "JPEG"))
        if name in LARGE:
            os.truncate(Path("sheets", name), LARGE_BYTES)


def predict(source, out, *options):
    own = [] if args.speed else ["--force", "--no-ruler"]
    command = [*PLANTSEG, "predict", source, "--out", out, "--task", "herbarium"]
    return [*command, "-q", *own, *options]


def pixels_by_name(out):
    with Path(out, "images.csv").open() as file:
        return {Path(row["image"]).name: row["plant_pixels"] for row in csv.DictReader(file)}


def finished(out):
    return {Path(unit.name).name for unit in Store(Path(out)).units(IMAGE)}


def cached_bytes():
    with suppress(OSError):
        return sum(x.stat().st_size for x in Path("tmp").rglob("*.jpg"))
    return 0


def across_a_kill(command, asked):
    """`asked` gives the names that have been requested so far."""
    peak, env = 0, os.environ | {"TMPDIR": str(Path("tmp").absolute())}
    Path("tmp").mkdir()
    for is_killed in (True, False):
        with subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, cached_bytes())
                if is_killed and len(set(asked())) > args.sheets / 2:
                    process.kill()
                time.sleep(0.25)
        if is_killed:
            done, before = finished("killed"), len(asked())
    found = pixels_by_name("killed")
    measure(*predict(f"sheets/{NAMES[0]}", "disk", *(f"sheets/{x}" for x in NAMES[21::21])))
    assert pixels_by_name("disk").items() <= found.items()
    print(
        f"killed with {len(done):,} finished, of which {len(done & set(asked()[before:]))} were "
        f"asked for again; then {sum(map(bool, found.values())):,} ok and "
        f"{sum(not x for x in found.values())} failed; at most {peak / 1e6:.0f} MB of cache, "
        f"and {cached_bytes()} bytes left"
    )


def beside_the_disk(command):
    disk, far = measure(*predict("sheets", "disk")), measure(*command)
    assert pixels_by_name("disk") == pixels_by_name("far")
    print(
        f"{disk.seconds:.1f} s from disk, and {far.seconds:.1f} s with {DELAY * 1000:.0f} ms of "
        f"delay ({far.seconds / disk.seconds - 1:+.1%}); {disk.cpu_seconds:.1f} and "
        f"{far.cpu_seconds:.1f} s of CPU; the same figures"
    )


def write_archive(path, addresses):
    ids = list(map(str, range(len(addresses))))
    core = "Occurrence", ids, {"occurrenceID": [f"urn:{x}" for x in ids]}
    members = archive_members(core, ("Multimedia", ids, {"identifier": addresses}))
    Path(path).write_bytes(zipped(members))


def web():
    write_sheets(NAMES)
    allowed = "--allow-host", "127.0.0.1"
    with WebServer(delay=DELAY) as server:
        server.files = Files()
        if args.speed:
            write_archive("delay.zip", [f"{server.url}/{name}" for name in NAMES])
            return beside_the_disk(predict("delay.zip", "far", *allowed))
        for index, name in enumerate(NAMES):
            moved = 302, {"Location": f"/moved/{name}"}
            faults = DROP, CUT, UNANNOUNCED, moved, (500, {}), (429, {"Retry-After": 1})
            server.faults[f"/{name}"] = [] if name in LARGE else list(faults[index % 60 :][:1])
        dead = [f"gone-{index}.jpg" for index in range(args.sheets // 100)]
        write_archive("faults.zip", [f"{server.url}/{name}" for name in NAMES + dead])
        command = predict("faults.zip", "killed", *allowed)
        across_a_kill(command, lambda: [Path(path).name for path in server.paths])
        print(f"at most {server.most_at_once} requests at once")


@contextmanager
def relay(port, asked):
    """Passes requests on to the S3 server after the delay, and lists those for objects."""

    def pass_on(source, to, are_requests):
        with suppress(OSError):
            while data := source.recv(2**20):
                if are_requests and data.startswith(b"GET "):
                    asked.append(Path(data.split()[1].decode()).name)
                    time.sleep(DELAY)
                to.sendall(data)
            to.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as store:
                answers = store, self.request, False
                threading.Thread(target=pass_on, args=answers, daemon=True).start()
                pass_on(self.request, store, True)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}"
        server.shutdown()


def s3():
    import s3fs

    write_sheets(NAMES)
    Path("store").mkdir()
    os.environ |= {"AWS_ACCESS_KEY_ID": "benchmark", "AWS_SECRET_ACCESS_KEY": "benchmark"}
    os.environ |= {"AWS_DEFAULT_REGION": "us-east-1"}
    ports = {"master": 21333, "volume": 21334, "filer": 21335, "s3": 21336}
    command = ["weed", "server", "-dir=store", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=40"]
    command += ["-master.volumeSizeLimitMB=1000", *(f"-{k}.port={x}" for k, x in ports.items())]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as weed:
        try:
            files, asked = s3fs.S3FileSystem(endpoint_url=f"http://127.0.0.1:{ports['s3']}"), []
            while weed.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3"])):
                    break
                time.sleep(1)
            files.mkdir("herbarium")
            for name in NAMES:
                files.put_file(f"sheets/{name}", f"herbarium/sheets/{name}", max_concurrency=1)
            with relay(ports["s3"], asked) as os.environ["AWS_ENDPOINT_URL"]:
                if args.speed:
                    beside_the_disk(predict("s3://herbarium/sheets", "far"))
                else:
                    across_a_kill(predict("s3://herbarium/sheets", "killed"), lambda: asked)
        finally:
            weed.kill()


def archive(records=10**6, columns=50):
    """Shaped as GBIF's downloads are: tabs, no quotes, and many cells that are empty."""
    write_sheets(names := [f"NY{index:08}.jpg" for index in range(0, records, records // 100)])
    rng, others = np.random.default_rng(0), [f"term{n}" for n in range(columns - 3)]
    words = [
        [f"{rng.integers(10**12):x} wood" * (n % 2) for n in range(len(others))] for _ in names
    ]
    tails = ["\t".join(own) for own in words]
    core = "Occurrence", [], dict.fromkeys(["occurrenceID", "catalogNumber", *others], ())
    described = archive_members(core, ("Multimedia", [], {"identifier": ()}))["meta.xml"]
    layout = 'fieldsTerminatedBy="\\t" fieldsEnclosedBy="" rowType'
    with WebServer() as server:
        server.files = Files()
        with zipfile.ZipFile("large.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as large:
            large.writestr("meta.xml", described.replace("rowType", layout))
            media = (f"{int(name[2:10])}\t{server.url}/{name}\n" for name in names)
            large.writestr("Multimedia.csv", "".join(media))
            with large.open("Occurrence.csv", "w") as file:
                for first in range(0, records, 10_000):
                    own = range(first, first + 10_000)
                    rows = (f"{n}\turn:{n}\tNY{n:08}\t{tails[n % 100]}\n" for n in own)
                    file.write("".join(rows).encode())
            print(f"{large.getinfo('Occurrence.csv').file_size / 1e6:.0f} MB of occurrences")
        for title, command in {
            "as the input": predict("large.zip", "fetched", "--allow-host", "127.0.0.1"),
            "as --metadata": predict("sheets", "local", "--metadata", "large.zip"),
        }.items():
            seconds, megabytes, _, busy = measure(*command, "--darwin-core")
            print(f"{title}: {seconds:.0f} s, {busy:.0f} s of CPU, {megabytes:.0f} MB")


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    {"web": web, "s3": s3, "archive": archive}[args.trial]()
