"""Masks the parts of a reply, an error or a reference that could repeat a sensitive value.

A destination can cut, respell or encode what it was sent. So a word is shown only if it is a plain
word, and has nothing in common with any of the values.
"""

import base64
import hmac
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from app.policy.model.enums import ErrorCode
from app.policy.privacy.escapes import TooTangled, readings
from app.policy.privacy.sensitive_paths import MASK

DIGEST, _STAND_IN = "sha256:", "[sensitive {}]"
# How many characters shared with a value count as a leak. References are random, so need more.
_OF_A_WORD, _OF_A_REFERENCE = 4, 8
# Past this many characters of values, comparing is slow, so every word is masked.
_MOST_COMPARED = 50_000
_PIECE = re.compile(r"[^\W_]+")
_IN_WORD = r"(?:[\w%+/=\\@\u0300-\u036f-]|&#?\w{1,32};(?:#?\w{1,32};)*|&#)"
_WORD = re.compile(rf"{_IN_WORD}+(?:\.{_IN_WORD}+)*")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLAIN = re.compile(r"(?:[A-Z]?[a-z]{1,24})(?:[A-Z][a-z]{2,24}){0,4}|[A-Z]{1,12}")
_QUOTED = re.compile(r"""(?<!\w)(['"]).*(?:\1|…$)""", re.DOTALL)
_MASKS = re.compile(rf"{re.escape(MASK)}(?: {re.escape(MASK)})+")
# Counterfoil writes the detail of these errors, and its numbers are only ports and seconds.
_NO_REPLY = (ErrorCode.CONNECTION_FAILED, ErrorCode.TIMED_OUT, ErrorCode.SETTING_MISSING)


class LeakFilter:
    def __init__(self, values: Iterable[Any] | None) -> None:
        """Pass None if the values are gone. Any word could then be one, so all are masked."""
        texts = [text for value in values or () for text in _texts(value)]
        self._masks_all = values is None or sum(map(len, texts)) > _MOST_COMPARED
        texts = [] if self._masks_all else texts
        pieces = [_PIECE.findall(_folded(text)) for text in texts]
        self._pieces = {piece for each in pieces for piece in each}
        self._values = {"".join(each) for each in pieces if each}
        self._all = " ".join(self._values)
        encoded = (each for text in texts for each in _encodings(text.encode(errors="replace")))
        self._encoded = {*map(_squashed, encoded)} - {""}
        self._in_any_spelling = " ".join((self._all, *self._encoded))

    def text(self, said: str, code: ErrorCode | None = None) -> str:
        def shown(word: re.Match[str]) -> str:
            spellings = _unescaped(word[0])
            pieces = [piece for each in spellings for piece in _PIECE.findall(each)]
            is_plain = code in _NO_REPLY or all(map(_PLAIN.fullmatch, pieces))
            is_safe = spellings and is_plain and not any(map(self._repeats, pieces))
            return word[0] if is_safe and not self._encodes(word[0]) else MASK

        if code is ErrorCode.REQUEST_INVALID:
            said = _QUOTED.sub("0", said)  # An expression's error quotes what it had worked out.
        return _MASKS.sub(MASK, _WORD.sub(shown, said))

    def value(self, result: Any, shown: Collection[str]) -> Any:
        """Mask a JSON result. `shown` are references that are visible anyway, and stay."""
        match result:
            case dict():
                return {self.text(name): self.value(item, shown) for name, item in result.items()}
            case list():
                return [self.value(item, shown) for item in result]
            case str():
                return result if result in shown else self.text(result)
            case bool():
                return MASK if self._masks_all or self._values & {"true", "false"} else result
        return None if result is None else MASK

    def is_in(self, reference: str) -> bool:
        """Tell whether a reference could reveal a value. A digest can, by testing guesses."""
        spellings = _unescaped(reference)
        if self._masks_all or reference.startswith(DIGEST) or not spellings:
            return True
        return any(
            any(v == text or (len(v) >= _OF_A_WORD and v in text) for v in self._values)
            or _shares(text, self._in_any_spelling, _OF_A_REFERENCE)
            for text in {*map(_squashed, spellings)}
        )

    def _encodes(self, word: str) -> bool:
        """Tell whether the word is a value in hex or base64, which can look like a plain word."""
        return _squashed(word) in self._encoded

    def _repeats(self, piece: str) -> bool:
        piece = _folded(piece)
        if self._masks_all or piece in self._pieces:
            return True
        return len(piece) > 2 and _shares(piece, self._all, min(len(piece), _OF_A_WORD))


def stand_in(text: str, salt: str, run: str) -> str:
    """Return a placeholder for a digest or a reference.

    It is the same throughout a run, and it is salted, so that guesses cannot be tested against it.
    """
    keyed = hmac.new(salt.encode(), f"{run}/{text}".encode(), "sha256").hexdigest()
    return DIGEST + keyed if text.startswith(DIGEST) else _STAND_IN.format(keyed[:12])


def _shares(text: str, other: str, length: int) -> bool:
    return any(text[at : at + length] in other for at in range(len(text) - length + 1))


def _squashed(text: str) -> str:
    return "".join(_PIECE.findall(_folded(text)))


def _folded(text: str) -> str:
    """Return the text without case or accents, which a destination may change or drop."""
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()


def _unescaped(text: str) -> list[str]:
    """Return every reading of the text, or none if it has too many layers of escapes."""
    try:
        return [reading.text for reading in readings(text)]
    except TooTangled:
        return []


def _encodings(raw: bytes) -> Iterator[str]:
    """Base64 spells a value in three ways, by where in a longer text it starts."""
    yield raw.hex()
    yield from (base64.b64encode(raw[skipped:]).decode() for skipped in range(3))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
