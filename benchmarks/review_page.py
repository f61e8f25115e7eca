"""How quick the review page is, with 100,000 rows and with sheets of 25 and 100 megapixels.

Usage: python benchmarks/review_page.py      (needs chromium and playwright)

Each step is given by the clock, and as the processor time of the server and of the browser, which
other work on the machine does not change.
"""

import os
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

import plantseg
from plantseg.herbarium.synthetic.sheet import generate_sheet
from plantseg.review.server import Server
from plantseg.review.session import Session

ROWS, ON_DISK, MOVES = 100_000, 100, 50
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def write_sheets(folder, sizes):
    Path(folder).mkdir()
    for seed, (width, height) in enumerate(sizes):
        rng = np.random.default_rng(seed)
        image = cv2.resize(generate_sheet(rng, 768).image[..., ::-1], (width, height))
        grain = np.resize(rng.integers(0, 12, 10**6 + 3, np.uint8), image.shape)  # as in a scan
        cv2.imwrite(f"{folder}/{seed:06}.jpg", cv2.subtract(image, grain))


def multiply(images, out):
    """Copy the one image's record and row. Only the first copies, which are shown, have files."""
    journal, table = Path(out, ".plantseg/journal-0-of-1.jsonl"), Path(out, "images.csv")
    record, (header, row) = (
        journal.read_text().splitlines(True)[0],
        table.read_text().splitlines(True),
    )
    names = [f"{number:06}." for number in range(ROWS)]
    with journal.open("a") as file:
        file.writelines(record.replace('"000000.', f'"{name}') for name in names[1:])
    table.write_text(header + "".join(row.replace("000000.", name) for name in names))
    for name in names[1:ON_DISK]:
        shutil.copy(f"{images}/000000.jpg", f"{images}/{name}jpg")
        shutil.copy(f"{out}/000000.png", f"{out}/{name}png")


@contextmanager
def timed(label, count=1):
    def now():
        processes = devtools.send("SystemInfo.getProcessInfo")["processInfo"]
        return np.array(
            [time.perf_counter(), time.process_time(), sum(p["cpuTime"] for p in processes)]
        )

    before = now()
    yield
    clock, server, chromium = (now() - before) / count
    print(
        f"{label:58} {clock:6.3f} s; CPU: server {server:6.3f} s, browser {chromium:6.3f} s",
        flush=True,
    )


def shows(number):
    page.wait_for_selector(f"#viewer[aria-busy=false] h1:text-is('{number:06}.jpg')")


def saved():
    page.wait_for_selector("#saved:text-is('Saved')")


def rest():
    """Until the server has nothing to do, as while a person looks at an image."""
    while True:
        before = time.process_time()
        page.wait_for_timeout(1000)
        if time.process_time() - before < 0.02:
            return


def large_batch():
    write_sheets("small", [(340, 500)])
    plantseg.predict("small", "many", task="herbarium", force=True)
    multiply("small", "many")
    with timed(f"Start the server on {ROWS:,} rows"):
        session = Session(Path("many"))
    with Server(session) as server:
        with timed("Open its gallery"):
            page.goto(server.address)
            page.wait_for_selector(".card")
        page.click(".card")
        shows(0), rest()
        with timed("Accept an image, and show the next"):
            page.keyboard.press("a")
            shows(1), saved()
        with timed("Update images.csv, in the background"):
            session.poll(finish=True)


def large_sheets():
    write_sheets("large", [(4100, 6100)] * 4 + [(8200, 12200)])
    plantseg.predict("large", "few", task="herbarium", force=True)
    with Server(Session(Path("few"))) as server:
        page.goto(server.address)
        page.select_option("[name=order]", "name")
        rest()
        with timed("Show a 25-megapixel sheet that was not fetched ahead"):
            page.click(".card[title='000000.jpg']")
            shows(0)
        rest(), page.keyboard.press("ArrowRight"), shows(1), rest()
        page.keyboard.press("b")
        for down in (200, 300):  # the second is the usual case, with the mask in memory
            page.mouse.move(600, down), page.mouse.down()
            with timed("Follow the brush, for each move of the mouse", MOVES):
                page.mouse.move(800, down + 200, steps=MOVES)
            with timed("Save that stroke, measure, and draw the overlay again"):
                with page.expect_response("**/overlay/**"):
                    page.mouse.up()
                saved()
            rest()
        page.keyboard.press("ArrowRight"), shows(2), rest()
        with timed("Show the next sheet, and start to fetch another"):
            page.keyboard.press("ArrowRight")
            shows(3)
        rest(), page.keyboard.press("ArrowRight"), shows(4), rest()
        with (
            timed("Zoom to the first full-size tile of 100 megapixels"),
            page.expect_response("**/picture/1/**"),
        ):
            page.keyboard.press("0")


with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    os.chdir(folder)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
    devtools = browser.new_browser_cdp_session()
    page = browser.new_page(viewport={"width": 1440, "height": 800})
    page.set_default_timeout(300_000)
    large_batch()
    large_sheets()
