from helpers import rows

from plantseg.io.tables.write import write_table


def test_control_characters_stay_in_their_cell(tmp_path):
    names = [f"a{chr(code)}b.jpg" for code in (*range(1, 32), 0x85, 0x2028)] + ["a\r\nb\r"]
    write_table(tmp_path / "t.csv", ["image", "n\r"], ({"image": name, "n\r": 1} for name in names))
    assert rows(tmp_path / "t.csv") == [{"image": name, "n\r": "1"} for name in names]
    assert (tmp_path / "t.csv").read_bytes().endswith(b",1\n")
