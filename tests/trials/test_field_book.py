import random
from itertools import product

import pytest

from plantseg.errors import UsageError
from plantseg.trials.field_book import FieldBook
from plantseg.trials.numbering import number_plots

BOOKS = 80
BLOCKS = [100 * block + plot for block in (1, 2, 3) for plot in (1, 2, 3, 4)]


def joined(tmp_path, text, numbering="serpentine", key=None, grid=(2, 3), first=None):
    (tmp_path / "book.csv").write_text(text, encoding="utf-8")
    return number_plots(*grid, numbering, first, FieldBook(tmp_path / "book.csv", key))


@pytest.mark.parametrize(
    "names",
    [
        "1 2 3 4 5 6",
        "001 002 003 004 005 006",
        "1.0 2.0 3.0 4.0 5.0 6.0",
        "P01 P02 P03 P04 P05 P06",
        "26-1 26-2 26-3 26-4 26-5 26-6",
        "101 102 103 201 202 203",
        "101 102 201 202 301 302",
        "1001 1002 1003 1004 1005 1006",
        "1,001 1,002 1,003 2,001 2,002 2,003",
        "1.01E+02 1.02E+02 1.03E+02 2.01E+02 2.02E+02 2.03E+02",
        "11 12 13 21 22 23",
        "10001 10002 10003 20001 20002 20003",
        "37 38 39 40 41 42",
    ],
)
def test_a_books_own_numbers_are_followed_and_kept(tmp_path, names):
    lines = [f"{name};{variety}" for name, variety in zip(names.split(), "abcdef", strict=True)]
    text = "\n".join(["Trial 2026;", "Plot No.;Variety", *reversed(lines)])
    for numbering, varieties in (("serpentine", "abcfed"), ("row-wise", "abcdef")):
        found = joined(tmp_path, text, numbering)
        assert "".join(plot["Variety"] for plot in found.plots) == varieties
        assert [found.plots[index]["plot"] for index in found.walk] == names.split()
        assert not found.unmatched


def test_a_missing_or_mistyped_number_shifts_no_other(tmp_path):
    found = joined(tmp_path, "plot,v\n102,b\n103,c\n201,d\n220,e\n203,f\nMean,", "row-wise")
    assert [plot["v"] for plot in found.plots] == ["", "b", "c", "d", "", "f"]
    assert [row["plot"] for row in found.unmatched] == ["101", "202", "220", "Mean"]


def test_ranges_that_contradict_the_numbers_are_refused(tmp_path):
    text = "Plot,Range\n1,1\n2,1\n3,2\n4,2\n5,3\n6,3"
    with pytest.raises(UsageError, match="other ranges"):
        joined(tmp_path, text)
    assert joined(tmp_path, text, key="Plot").misplaced == 3
    assert joined(tmp_path, "Plot,Range\n1,1\n2,1\n3,7\n4,2\n5,2\n6,2").misplaced == 1


@pytest.mark.parametrize(
    ("header", "ranges", "columns", "key"),
    [
        ("Range,Column", "12", "123", None),
        ("RANGE,Row", ("11", "12"), ("04", "05", "06"), None),
        ("row_number,col_number", "12", "ABC", None),
        ("Field Range,Field Row", "12", "135", None),
        ("Linha,Coluna", "12", "123", None),
        ("Range,Column", ("I", "II"), "123", None),
        ("positionCoordinateY,positionCoordinateX", "12", "123", None),
        ("Bloc,Rang", "12", "123", "bloc, rang"),
    ],
)
def test_a_book_joins_by_range_and_column(tmp_path, header, ranges, columns, key):
    lines = [f"{r},{c},x{r}{c}" for c in columns for r in ranges]
    found = joined(tmp_path, "\n".join([f"{header},plot", *lines[:-1]]), None, key)
    assert [p["plot"] for p in found.plots[:5]] == [f"x{r}{c}" for r in ranges for c in columns][:5]
    assert [row["range"] for row in found.unmatched] == [int(ranges[1].replace("II", "2"))]


def test_a_range_that_is_the_same_throughout_gives_way_to_row_and_column(tmp_path):
    lines = [f"1,{row},{column},{row}{column}" for row in "12" for column in "123"]
    found = joined(tmp_path, "\n".join(["range_number,row_number,col_number,v", *lines]))
    assert [plot["v"] for plot in found.plots] == ["11", "12", "13", "21", "22", "23"]


def varieties(tmp_path, numbers, first=None):
    """Of a grid of 3 × 4, along its path. The book's rows have the varieties a, b, c and so on."""
    text = "Plot,v\n" + "".join(f"{n},{chr(97 + i)}\n" for i, n in enumerate(numbers))
    found = joined(tmp_path, text, grid=(3, 4), first=first)
    return "".join(found.plots[index]["v"] or "-" for index in found.walk)


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ([*BLOCKS[:6], 23, *BLOCKS[7:]], "abcdef-hijkl"),
        ([*BLOCKS, 0], "abcdefghijkl"),
        ([*range(25, 34), 24, 35, 36], "abcdefghi-kl"),
        (BLOCKS[:8], "abcdefgh----"),
        (range(2, 13), "-abcdefghijk"),
    ],
)
def test_a_number_below_the_first_moves_no_plot(tmp_path, numbers, expected):
    assert varieties(tmp_path, numbers) == expected


@pytest.mark.parametrize(
    ("numbers", "first", "expected"),
    [
        (range(26, 37), 25, "-abcdefghijk"),
        ([37, *range(26, 37)], 25, "-bcdefghijkl"),
        ([24, *range(26, 37)], 25, "-bcdefghijkl"),
        (range(12), 0, "abcdefghijkl"),
        (BLOCKS[4:], 101, "----abcdefgh"),
    ],
)
def test_a_start_that_is_in_doubt_must_be_given(tmp_path, numbers, first, expected):
    with pytest.raises(UsageError, match="--first-plot"):
        varieties(tmp_path, numbers)
    assert varieties(tmp_path, numbers, first) == expected


def by_place(tmp_path, places):
    text = "Range,Column,v\n" + "".join(f"{r},{c},{r}{c}\n" for r, c in places)
    return [plot["v"] for plot in joined(tmp_path, text, grid=(3, 4)).plots]


@pytest.mark.parametrize(
    ("ranges", "columns", "slip"),
    [
        ("234", "1234", (33, 2)),
        ("012", "1234", (11, 2)),
        ("123", "1357", (2, 6)),
        (("I", "II", "III"), "ABCD", ("II", 2)),
    ],
)
def test_a_mistyped_place_leaves_only_its_own_plot_empty(tmp_path, ranges, columns, slip):
    places = list(product(ranges, columns))
    expected = ["".join(place) for place in places]
    places[6], expected[6] = slip, ""
    assert by_place(tmp_path, places) == expected


def test_columns_may_skip_a_letter(tmp_path):
    places = list(product("123", "GHJK"))
    assert by_place(tmp_path, places) == ["".join(place) for place in places]
    with pytest.raises(UsageError, match=r"4 columns .* \(G, H\)"):
        by_place(tmp_path, product("123", "GH"))


def test_places_under_unknown_headings_are_not_overruled_by_a_path(tmp_path):
    rows = [f"{i},{r},{c},{r},{c}" for i, (r, c) in enumerate(product("12", "123"), 101)]
    text = "\n".join(["Plot,Tier,Bed,Rep,Entry", *rows])
    for numbering in (None, "serpentine"):
        with pytest.raises(UsageError, match='--field-book-key "Tier,Bed"'):
            joined(tmp_path, text, numbering)
    for numbering, key in (("row-wise", None), (None, "Tier,Bed")):
        assert joined(tmp_path, text, numbering, key).plots[3]["plot"] == "104"
    assert joined(tmp_path, text, key="Plot").plots[3]["plot"] == "106"


def test_a_book_with_a_row_for_each_trait(tmp_path, caplog):
    rows = [f"{n},v{n},{trait},{n}{trait}" for n in range(1, 7) for trait in "ab"]
    text = "\n".join(["plot,variety,trait,value", *rows])
    found = joined(tmp_path, text)
    assert found.plots[3] == {"plot": "6", "range": 2, "column": 1, "variety": "v6"}
    assert "left out: trait, value" in caplog.text
    with pytest.raises(UsageError, match="different rows for plot 3"):
        joined(tmp_path, text.replace("v3,b", "v9,b"))


def random_book(rng):
    """The grid, and a flawless book as its header and rows."""
    ranges, columns = rng.choice([(2, 3), (3, 4), (4, 2), (3, 3), (5, 4), (1, 6), (5, 1)])
    count, start = ranges * columns, rng.choice([1, 1, 101, 1001, 0, 2, 3, 13, 25, 97])
    size = rng.choice([count, columns, 2 * columns])
    prefix = rng.choice(["", "", "P"])
    table = {"Plot": [f"{prefix}{start + i // size * 100 + i % size}" for i in range(count)]}
    if rng.random() < 0.5:
        labels = [range(1, 9), range(9), range(2, 9), range(11, 19), range(1, 19, 2), "ABCDEF"]
        labels += ["GHJKLM", ["I", "II", "III", "IV", "V", "VI"]]
        places = product(rng.choice(labels)[:ranges], rng.choice(labels)[:columns])
        table["Range"], table["Column"] = zip(*places, strict=True)
    table["Variety"] = [f"v{i}" for i in range(count)]
    rows = [list(map(str, row)) for row in zip(*table.values(), strict=True)]
    if rng.random() < 0.3:
        rng.shuffle(rows)
    return (ranges, columns), list(table), rows


def slips(cell, column, rng):
    near = [str(int(x) + step) for x in column if x.isdigit() for step in (-2, -1, 1, 2)]
    ends = sorted(set(near) - set(column), key=int)
    typed = [cell[1:], cell[:-1], cell * 2, cell[::-1], cell + "0", "", "?", "0", "1", "I", "E"]
    return [*rng.sample(typed, 3), rng.choice(column), *ends[:2], *ends[-2:], *ends[3:4]]


def test_changing_one_cell_changes_no_other_plots_row(tmp_path):
    def plots(grid, header, rows):
        try:
            return joined(tmp_path, "\n".join(map(",".join, [header, *rows])), grid=grid).plots
        except UsageError:
            return None

    rng, outcomes = random.Random(0), []
    for _ in range(BOOKS):
        grid, header, rows = random_book(rng)
        if not (before := plots(grid, header, rows)):
            continue
        assert all(plot["Variety"] for plot in before)
        for index in (0, len(rows) - 1, rng.randrange(len(rows))):
            column = rng.randrange(len(header))
            for slip in slips(rows[index][column], [row[column] for row in rows], rng):
                changed = [list(row) for row in rows]
                changed[index][column] = slip
                outcomes.append(bool(after := plots(grid, header, changed)))
                for old, new in zip(before, after, strict=True) if after else ():
                    assert old == new or old["Variety"] == rows[index][-1], (grid, changed)
    assert sum(outcomes) > 0.6 * len(outcomes) > 5 * BOOKS  # stopping at every slip would pass too
