"""plantseg's own files, after a power cut or a careless edit."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file

from plantseg.io.model_file import read_model_header
from plantseg.review.listing import Listing
from plantseg.store.journal import Journal, Record, Unit


@pytest.mark.parametrize("change", [{"files": 1}, {"version": "2"}, {"files": {"a": {"x": 1}}}])
def test_a_journal_line_that_is_json_but_no_record_is_passed_over(tmp_path, change):
    Journal(tmp_path, "0").add(Record(unit := Unit("image", "a.jpg"), "first"))
    (path,) = tmp_path.iterdir()
    spoilt = json.loads(path.read_text()) | {"key": "second"} | change
    path.write_text(f"{path.read_text()}{json.dumps(spoilt)}\n")
    assert Journal(tmp_path, "0").get(unit).key == "first"


@pytest.mark.parametrize("header", ['{"format": "3"}', "[]", "[" * 100_000], ids=len)
def test_a_model_with_a_spoilt_header_is_not_plantsegs(tmp_path, header):
    save_file({"a": np.zeros(1)}, tmp_path / "m.safetensors", {"plantseg": header})
    assert read_model_header(tmp_path / "m.safetensors") is None


def test_a_stray_quotation_mark_does_not_stop_the_listing(tmp_path):
    (tmp_path / "images.csv").write_text('image,status,note\na.jpg,ok,12" tall\nb.jpg,ok,"x\ny"\n')
    (listing := Listing()).add(tmp_path / "images.csv")
    assert listing.column("note") == {"a.jpg": '12" tall', "b.jpg": "x\ny"}
