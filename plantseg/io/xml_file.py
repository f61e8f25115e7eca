"""Read users' XML, within limits. Any failure is a `UsageError` that names the file."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from plantseg.errors import UsageError
from plantseg.io.documents import MAX_DEPTH, TOO_DEEP
from plantseg.io.text import read_bytes


def read_xml(path: Path) -> Element:
    """No labelling tool declares entities, and a few lines of them can expand to gigabytes."""
    builder, depth = TreeBuilder(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        if (depth := depth + 1) > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse(*_: object) -> None:
        raise ValueError("it declares entities or attributes in a DOCTYPE, which is not allowed")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    try:
        parser.Parse(read_bytes(path).lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise UsageError(f"cannot read {path}: {error}") from error
    return builder.close()
