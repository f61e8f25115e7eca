"""The page in Firefox, and with tables that LibreOffice has saved."""

import shutil
import subprocess
from pathlib import Path

import pytest
from firefox import open_firefox
from helpers import by_image, rows
from review_tab import MARGIN
from small_trial import SIZE, stand_counts

from plantseg.io.tables.write import write_table
from plantseg.review.server import Server
from plantseg.review.session import Session

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
LIBREOFFICE = shutil.which("localc") and shutil.which("soffice")


@pytest.mark.skipif(not FIREFOX, reason="needs Firefox on the PATH")
def test_a_mosaic_is_drawn_and_edited_in_firefox(trial, tmp_path):
    with (
        Server(Session(Path("out"))) as server,
        open_firefox(FIREFOX, tmp_path / "profile") as firefox,
    ):
        firefox.call("Navigate", url=server.address)
        firefox.until("document.querySelector('.card img')?.naturalWidth")
        firefox.value("document.querySelector('.card').click()")
        firefox.until("document.querySelector('#plot-list option')?.text == '2 of 2 flagged'")
        box = firefox.value("document.getElementById('stage').getBoundingClientRect().toJSON()")
        zoom = min((box["width"] - 2 * MARGIN) / SIZE[1], (box["height"] - 2 * MARGIN) / SIZE[0])
        x = box["width"] / 2 + zoom * (50 - SIZE[1] / 2)
        y = box["height"] / 2 + zoom * (60 - SIZE[0] / 2)
        overlay = "document.getElementById('overlay').getContext('2d')"
        opacity = f"{overlay}.getImageData({x}, {y}, 1, 1).data[3]"
        firefox.until(f"{opacity} > 0")
        firefox.press("x")
        firefox.click(box["x"] + x, box["y"] + y)
        firefox.until("document.getElementById('plot-figures').textContent.includes('count2')")
        firefox.until(f"{opacity} == 0")
    assert stand_counts() == [2, 3]


@pytest.mark.skipif(not LIBREOFFICE, reason="needs LibreOffice Calc on the PATH")
def test_verdicts_notes_and_metadata_outlive_libreoffice(batch, connect, visit, tmp_path):
    batch("phenobench", metadata="plants.csv")
    client = connect()
    client.judge("c.png", "rejected")
    client.act("b.png", {"kind": "scale", "mm_per_pixel": 0.25})
    client.session.poll(finish=True)
    noted = [row | {"note": f"Blüte; {row['plant_id']}"} for row in rows("out/plants.csv")]
    write_table(Path("out/plants.csv"), list(noted[0]), noted)
    before = by_image()

    tables = [Path("out", f"{name}.csv") for name in ("images", "plants", "review")]
    # Commas and UTF-8. Numbers and dates are recognised, and all text is quoted when it is saved.
    options = ["--infilter=CSV:44,34,76,1,,0,false,true", "--convert-to"]
    options += ["csv:Text - txt - csv (StarCalc):44,34,76,1,,0,true", "--outdir", "saved"]
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run([LIBREOFFICE, profile, "--headless", *options, *tables], check=True)
    for table in tables:
        assert Path("saved", table.name).read_bytes() != table.read_bytes()
        Path("saved", table.name).replace(table)

    tab = visit()
    tab.page.fill("[name=search]", "hirta")
    tab.cards("c.png")
    tab.page.fill("[name=search]", "")
    tab.open("a.png").click("x", (95, 75))
    for _ in range(2):
        kept = [row for row in noted if (row["image"], row["plant_id"]) != ("a.png", "3")]
        assert [row["note"] for row in rows("out/plants.csv")] == [row["note"] for row in kept]
        assert [by_image()[name] for name in ("b.png", "c.png")] == [*before.values()][1:]
        assert (by_image()["a.png"]["weeds"], by_image()["a.png"]["species"]) == ("0", "Viola alba")
        batch("phenobench")
