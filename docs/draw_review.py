"""Take the manual's screenshot of the review page, on generated sheets. It needs chromium."""

import os
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import plantseg
from plantseg.review.server import Server
from plantseg.review.session import Session

ROOT = Path(__file__).resolve().parents[1]

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    os.chdir(folder)
    plantseg.predict(ROOT / "examples/sheets", "masks", dpi=60)
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 680})
    with Server(Session(Path("masks"))) as server:
        page.goto(server.address)
        page.click(".card")
        for keys in ("a", "e"):
            page.wait_for_selector("#viewer[aria-busy=false]")
            page.keyboard.press(keys)
            page.wait_for_timeout(3000)
        page.mouse.move(640, 420)
        page.screenshot(path=ROOT / "docs/review.jpg", quality=85)
