"""Skip the scans of a progressive JPEG that hardly show once it is reduced four times or more.

Its last scans add the lowest bits of each block's detail, and take most of the time to decode.
"""

import re
from collections.abc import Mapping, Sequence

from plantseg.io.images.metadata import START_OF_SCAN

LEAST_REDUCTION = 4
COARSEST_STEP = 16  # of a coefficient without those bits; a pixel then moves by about one level
SHOWN = (1, 8, 9)  # the coefficients that make most of a block that is reduced to 2×2
END_OF_IMAGE = b"\xff\xd9"
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # any but a restart, or a stuffed byte


def without_fine_scans(content: bytes, quantisation: Mapping[int, Sequence[int]]) -> bytes:
    """`quantisation` has the table of each component, by its id. A damaged file is unchanged."""
    parts, start = [content[:2]], 2
    while not content.startswith(END_OF_IMAGE, start):
        body = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if not (following := MARKER.search(content, body)):
            return content
        if content[start + 1] != START_OF_SCAN or not _is_fine(content[start:body], quantisation):
            parts.append(content[start : following.start()])
        start = following.start()
    return b"".join([*parts, END_OF_IMAGE])


def _is_fine(header: bytes, quantisation: Mapping[int, Sequence[int]]) -> bool:
    if len(header) != 10 or header[5] not in quantisation:  # a scan of detail has one component
        return False
    first_coefficient, bits_missing = header[7], header[9] >> 4
    step = max(quantisation[header[5]][index] for index in SHOWN) << bits_missing
    return first_coefficient > 0 and bits_missing > 0 and step <= COARSEST_STEP
