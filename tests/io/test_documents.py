import json

import pytest

from plantseg.errors import UsageError
from plantseg.io.documents import parse_assignments, read_json, read_yaml

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 10)
)
MERGE_BOMB = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n}: &a{n} {{<<: [*a{n - 1}, *a{n - 1}]}}\n" for n in range(1, 40)
)
ALIAS_CHAIN = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 400))
REFUSED = {
    "nesting": ("epochs: " + "[" * 5000, "nested too deeply"),
    "nesting by aliases": (ALIAS_CHAIN, "aliases written out"),
    "nesting by dots": ("a." * 400 + "a: 1", "is not a name"),
    "aliases": (ALIAS_BOMB, "aliases written out"),
    "merges": (MERGE_BOMB, "aliases written out"),
    "a cycle": ("a: &a [*a]", "aliases written out"),
    "size": ("#" * 1_000_001, "1 MB"),
    "a repeated key": ("epochs: 1\nseed: 0\nepochs: 2", "'epochs' is given again on line 3"),
    "a repeated inner key": ("a: {b: 1, b: 2}", "'a.b' is given again"),
    "a key in two spellings": ("a.b: 1\na: {b: 2}", "'a.b' is given again"),
    "a wrong tag": ("a: !!bool 3", "tag"),
    "code": ("a: !!python/name:os.getcwd", "constructor"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_yaml_is_refused(tmp_path, text, message):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(UsageError, match=f"c.yaml.*{message}"):
        read_yaml(tmp_path / "c.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_is_read_as_typed(tmp_path, encoding):
    text = "# für uns\na: &a {x: 010, y: 1.5}\nb: {<<: *a, y: 10:01}\n"
    (tmp_path / "c.yaml").write_text(text, encoding)
    assert read_yaml(tmp_path / "c.yaml") == {
        "a": {"x": 10, "y": 1.5},
        "b": {"x": 10, "y": "10:01"},
    }


def test_assignments_have_the_same_limits():
    assert parse_assignments("size=[1, 2]") == [("size", [1, 2])]
    with pytest.raises(UsageError, match="nested too deeply"):
        parse_assignments(["size=" + "[" * 5000])


@pytest.mark.parametrize("text", ["[" * 100_000, '{"a":' * 100_000], ids=len)
def test_deep_json_is_refused(tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(UsageError, match=r"a\.json.*nested too deeply"):
        read_json(tmp_path / "a.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_may_have_a_byte_order_mark(tmp_path, encoding):
    value = {"counts": ["\\", '"' + "[" * 99, "é"]}
    (tmp_path / "a.json").write_text(json.dumps(value, ensure_ascii=False), encoding)
    assert read_json(tmp_path / "a.json") == value
