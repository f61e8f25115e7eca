import numpy as np

from plantseg.io.tables.columns import Columns
from plantseg.io.tables.write import open_table


def example():
    table = Columns(3, {"id": np.array([1, 2, 2**40]), "edge": np.array([True, False, True])})
    table.set("score", np.ma.masked_invalid([1 / 3, np.nan, 2e-9]))
    table.set("name", np.array(["=A1", 'a,"b"', ""]))
    table.set("x", np.array([-500000.123456, 1, 2]), decimals=4)
    table.set("leaves", None)
    table.set("image", "=1.tif")
    return table


def test_columns_are_written_as_their_rows_would_be(tmp_path, monkeypatch):
    monkeypatch.setattr("plantseg.io.tables.write.ROWS_AT_ONCE", 2)
    example().save(tmp_path / "saved")
    names = ["site", *example().names, "absent"]
    for name, rows in {"quick": Columns.load(tmp_path / "saved"), "slow": example().rows()}.items():
        with open_table(tmp_path / name, names) as writer:
            writer.extend(rows, {"site": "a\nb", "id": 0})
    text = (tmp_path / "quick").read_text()
    assert text == (tmp_path / "slow").read_text()
    assert '"a\nb",1,true,0.33333333,\'=A1,-500000.1235,,./=1.tif,\n' in text


def test_a_row_reads_and_sets_its_table():
    table = example()
    table[0]["row_id"], table[1]["id"], table[2]["score"] = 7, 0.5, None
    assert [dict(row) for row in table] == table.rows()
    assert table.cells("row_id") == [7, None, None]
    assert table.cells("id") == [1, 0.5, 2**40]
    assert table.cells("score") == [1 / 3, None, None]
