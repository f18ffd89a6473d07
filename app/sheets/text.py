"""Reads a file as text, in the encodings that people commonly save files in."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache

from charset_normalizer import CharsetMatch, from_bytes

from app.errors import CounterfoilError

MAX_BYTES = 128 * 1024 * 1024
# The order matters, since almost any bytes are also valid in the later encodings.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "utf_16_le", "utf_16_be"]
_UTF_8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}")
_LINE = re.compile(r"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)")


class BadInput(CounterfoilError):
    code = "invalid"


def check_size(content: bytes, name: str) -> None:
    if len(content) > MAX_BYTES:
        raise BadInput(f"{name} is over the limit of {MAX_BYTES >> 20} MiB. Split it.")


@lru_cache(1024)
def stripped(cell: str) -> str:
    """Remove a cell's padding. The cache lets cells that repeat share their memory."""
    return cell.strip()


def lines_of(text: str) -> Iterator[str]:
    """Yield each line with a plain line feed at its end, without copying the whole text."""
    return (found[1] + "\n" for found in _LINE.finditer(text))


def text_of(content: bytes, name: str) -> str:
    """Return the text of a file in UTF-8, UTF-16 or Windows-1252, without a byte order mark."""
    # Set no threshold, since data is not prose and would often be judged too messy to be text.
    found = from_bytes(
        content, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    # A file with a stray NUL is also valid UTF-16, but then it loses its line breaks.
    texts = [
        each
        for each in found
        if "\x00" not in (text := str(each))
        and ("\n" in text or "\r" in text or b"\n" not in content)
    ]
    if not texts:
        raise BadInput(
            f"{name} is not text in UTF-8, UTF-16 or Windows-1252, or it holds a NUL character. "
            "Save it as UTF-8."
        )
    best = min(texts, key=_rank)
    if best.encoding == "cp1252" and (mixed := _UTF_8_CHARACTER.search(content)):
        line = content.count(b"\n", 0, mixed.start()) + 1
        raise BadInput(
            f"{name}:{line}: This line seems to be in UTF-8, and the file as a whole is not. "
            "Check its accents, and save it as UTF-8."
        )
    return str(best)


def _rank(match: CharsetMatch) -> tuple[int, int]:
    """Rank a possible encoding, best first.

    UTF-16 without a byte order mark can be valid in both orders. The wrong one yields no ASCII
    punctuation.
    """
    order = min(_ENCODINGS.index(match.encoding), _ENCODINGS.index("utf_16_le"))
    return order, -len(str(match).encode("ascii", errors="ignore"))
