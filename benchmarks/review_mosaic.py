"""How soon an edit of a large mosaic shows in its plot's count, and the server's memory.

The mosaic repeats one 1024 px image at a millimetre a pixel, with plots of 1.8 m. Its tiles are
therefore alike, and the network runs only once on each kind. The page's requests are made without a
browser. It needs Linux and the `geo` extra.
"""

import argparse
import csv
import json
import os
import random
import signal
import statistics
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing import Process
from pathlib import Path
from typing import Any

from mosaics import TILE, write_inputs
from timing import PLANTSEG

INTO_MEASURING = 4  # seconds after an edit, of which the server waits for up to 3


def predict(folder: Path, image: Path, megapixels: float) -> None:
    import plantseg
    from plantseg.inference.predictor import Predictor
    from plantseg.runtime.files import digest

    results: dict[str, Any] = {}
    network: Callable[..., Any] = Predictor.predict

    def once(predictor: Any, loaded: Any, **options: Any) -> Any:
        if (key := digest(loaded.pixels.tobytes())) not in results:
            results[key] = network(predictor, loaded, **options)
        return results[key]

    Predictor.predict = once  # type: ignore[assignment, method-assign]
    tiles = megapixels * 1e6 / TILE**2
    down = round(tiles**0.5)
    height, width = (count * TILE + TILE // 4 for count in (down, round(tiles / down) - 1))
    folder.mkdir(parents=True, exist_ok=True)
    write_inputs(folder, [image], height, width)
    options = {"plots": folder / "plots.gpkg", "tile": 1280, "align": False, "precision": "fp32"}
    plantseg.predict(folder / "m.tif", folder / "out", **options)


class Page:
    def __init__(self, server: subprocess.Popen[str]) -> None:
        assert server.stdout
        self._pid, self._address = server.pid, server.stdout.readline().strip() + "api/images/0"
        self.costs: dict[str, list[tuple[float, float]]] = {}

    def ask(self, path: str = "", body: object = None) -> Any:
        data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        request = urllib.request.Request(self._address + path, data, headers)  # type: ignore[arg-type]
        with urllib.request.urlopen(request) as answer:
            return json.load(answer) if "json" in answer.headers["Content-Type"] else answer.read()

    def crops(self) -> int:
        return sum(plot["figures"].get("stand_count", 0) for plot in self.ask("/plots")["plots"])

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        started, used = time.perf_counter(), self._cpu()
        yield
        cost = time.perf_counter() - started, self._cpu() - used
        self.costs.setdefault(name, []).append(cost)

    def megabytes(self) -> float:
        return (
            int(Path(f"/proc/{self._pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3
        )

    def _cpu(self) -> float:
        ticks = Path(f"/proc/{self._pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def review(page: Page, crops: list[dict[str, str]]) -> None:
    with page.timed("open it"):
        image = page.ask()
        whole = f"{image['tiles']['top']}/0/0"
        page.ask(f"/picture/{whole}"), page.ask(f"/overlay/plants/{whole}")
        count = page.crops()

    def act(action: dict[str, Any]) -> None:
        assert not page.ask("", {"result": image["result"], "actions": [action]})["notices"]

    def edit(tool: str, *points: tuple[int, int]) -> None:
        act({"kind": "edit", "view": "plants", "tool": tool, "points": points, "width": 30})

    for crop in crops:  # each in a place that has not been looked at
        x, y = (round(float(crop[axis])) for axis in "xy")
        with page.timed("delete a crop, until its plot's count is known"):
            edit("delete", (x, y))
            assert page.crops() == count - 1
        with page.timed("then draw the overlay"):
            page.ask(f"/overlay/plants/1/{y // 512}/{x // 512}")
            page.ask(f"/overlay/plants/{whole}")
        with page.timed("add a crop there with a loop, until the count is known"):
            edit("add-crop", (x - 40, y - 40), (x + 40, y - 40), (x + 40, y + 40), (x - 40, y + 40))
            page.crops()
        act({"kind": "undo"})
        with page.timed("undo, likewise"):
            act({"kind": "undo"})
            assert page.crops() == count
        with page.timed("move a plot, likewise"):
            act({"kind": "move-plot", "plot": int(crop["plot_index"]), "by": [60, 0]})
            page.crops()
        act({"kind": "undo"})
    time.sleep(INTO_MEASURING)
    with page.timed("delete a crop while all of it is being measured"):
        edit("delete", (x, y))
        assert page.crops() == count - 1
    with page.timed("measure all of it again"):
        while page.ask()["measuring"]:
            time.sleep(2)
    assert page.crops() == count - 1
    act({"kind": "undo"})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tile", type=Path, help="an image of 1024 × 1024 pixels")
    parser.add_argument("folder", type=Path, help="for the mosaic, which a later run uses again")
    parser.add_argument("--megapixels", type=float, default=420)
    parser.add_argument("--edits", type=int, default=10)
    chosen = parser.parse_args()
    out = chosen.folder / "out"
    if not (out / "plots.csv").exists():
        worker = Process(target=predict, args=(chosen.folder, chosen.tile, chosen.megapixels))
        worker.start()
        worker.join()
    [row], plants = (
        list(csv.DictReader((out / f"{name}.csv").read_text().splitlines()))
        for name in ("images", "plants")
    )
    size = int(row["width"]) * int(row["height"]) / 1e6
    print(f"{size:.0f} megapixels, {len(plants):,} plants, {row['leaves']} leaves", flush=True)
    counted = [x for x in plants if x["class"] == "crop" and x["plot"] and int(x["area_px"]) > 2000]
    command = [*map(str, PLANTSEG), "review", str(out), "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            review(page := Page(server), random.Random(0).choices(counted, k=chosen.edits))
            print(f"The server's peak: {page.megabytes():,.0f} MB")
        finally:
            server.send_signal(signal.SIGINT)
        for name, costs in page.costs.items():
            wall, cpu = (
                f"{statistics.median(x):.2f} s (most {max(x):.2f})"
                for x in zip(*costs, strict=True)
            )
            print(f"{name}: {wall}; the server's processor time {cpu}", flush=True)
