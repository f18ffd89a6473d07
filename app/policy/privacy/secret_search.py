"""Finds secrets in text, however they were escaped, encoded or folded."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from urllib.parse import quote, quote_plus

from app.policy.privacy.escapes import Span, TooTangled, readings

# A secret of this length is not in a text by chance.
_BEYOND_CHANCE = 8
# A shorter one must occur as a whole word. Below this length even that can be chance.
_SHORTEST_WORD = 4
# What folding, quoting, UTF-16 and `+` for a space put between a secret's characters.
_FILLERS = " \t\r\n\0+'\"\\"
_FILLER_BYTES = _FILLERS.encode()
_GAP = f"[{re.escape(_FILLERS)}]"
_MOST_READINGS = 32
_URL_SAFE = str.maketrans("+/", "-_")
# Long texts are searched in parts, which overlap by more than an escaped secret can take.
_PART, _LONGEST_ESCAPE = 64 * 1024, 200


class _Spelling:
    """One way to write a secret before any escapes."""

    def __init__(self, text: str, anywhere: bool = True, is_base64: bool = False) -> None:
        self.core = _core(text)
        self._text, self._anywhere, self._is_base64 = text, anywhere, is_base64

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """The pattern to search for. It is compiled only once a text is known to hold the core."""
        text = self._text
        if len(self.core) < _BEYOND_CHANCE:
            exact = "".join("[ +]" if each == " " else re.escape(each) for each in text)
            is_word = len(text) < _BEYOND_CHANCE and not self._anywhere
            return re.compile(rf"(?<![\w-])(?<!\w\.){exact}(?![\w-]|\.\w)" if is_word else exact)
        inner = f"{_GAP}*+".join(re.escape(each) for each in text if each not in _FILLERS)
        lead, trail = (len(text) - len(cut(_FILLERS)) for cut in (text.lstrip, text.rstrip))
        before, after = f"{_GAP}{{0,{lead}}}", f"{_GAP}{{0,{trail}}}"
        if self._is_base64:  # The character at either end holds a few bits of the secret.
            fold = rf"(?:[\r\n]{_GAP}{{0,3}})?"
            before = rf"(?:[\w+/-]{fold})?{before}"
            after = rf"{after}(?:{fold}[\w+/-])?={{0,2}}"
        return re.compile(before + inner + after, re.IGNORECASE | re.ASCII)


class Search:
    """A search for some secrets.

    With `by_chance`, a short secret is found even inside another word. That suits text which is
    only shown, and not a reference or a result, which later calls use.
    """

    def __init__(self, secrets: Iterable[str], by_chance: bool) -> None:
        wanted = {each for each in secrets if len(each) >= (1 if by_chance else _SHORTEST_WORD)}
        self._spellings = [each for secret in wanted for each in _spellings(secret, by_chance)]
        self.has_a_number = any(map(str.isdigit, wanted))
        self._shortest = min(map(len, wanted), default=0)
        self._overlap = _LONGEST_ESCAPE * max(map(len, wanted), default=0)

    def spans(self, text: str, before: int | None = None) -> Iterator[Span]:
        """Yield where the secrets are, in no order, or at least those that start `before` a place.

        A part that is too tangled to be searched counts as one secret.
        """
        if not self._spellings or len(text) < self._shortest:
            return
        step = before or max(_PART, 4 * self._overlap)
        for offset in range(0, before or len(text), step):
            part = text[offset : offset + step + self._overlap]
            try:
                yield from ((offset + start, offset + end) for start, end in self._within(part))
            except TooTangled:
                yield offset, offset + len(part)

    def _within(self, text: str) -> Iterator[Span]:
        for reading in readings(text):
            core = _core(reading.text)
            for spelling in self._spellings:
                if spelling.core in core:
                    for found in spelling.pattern.finditer(reading.text):
                        yield reading.source_of(*found.span())


def _core(text: str) -> bytes:
    return _bytes(text).translate(None, _FILLER_BYTES).lower()


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _spellings(secret: str, anywhere: bool) -> Iterator[_Spelling]:
    raw = _bytes(secret)
    # The second is how UTF-8 looks when it is taken for Latin-1, as in a header.
    for text in {secret, raw.decode("latin-1"), base64.b64encode(raw).decode()}:
        yield _Spelling(text, anywhere)
    # Undoing the escapes around a secret may also undo what only looks like one within it.
    for reading in islice(readings(secret), 1, _MOST_READINGS):
        if len(reading.text) >= _BEYOND_CHANCE:
            yield _Spelling(reading.text)
    if len(raw) < _SHORTEST_WORD:
        return
    yield _Spelling(raw.hex())
    # Base64 is not undone, since any word could be some. So what it may enclose is listed.
    escaped = (json.dumps(secret)[1:-1], html.escape(secret), quote(raw), quote_plus(raw))
    encoded = {
        each
        for text in {secret, *escaped, quote(raw, safe=""), escaped[0].replace("/", "\\/")}
        for each in _in_base64(_bytes(text))
    }
    for text in encoded | {each.translate(_URL_SAFE) for each in encoded}:
        if len(text) >= _BEYOND_CHANCE or anywhere:
            yield _Spelling(text, is_base64=True)


def _in_base64(raw: bytes) -> Iterator[str]:
    """Yield the characters that depend on these bytes alone, for each place in a group of three."""
    for before in range(3):
        text = base64.b64encode(bytes(before) + raw).decode()
        yield text[-(-before * 4 // 3) : (before + len(raw)) * 4 // 3]
