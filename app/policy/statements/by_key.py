"""Pairs rows with steps by the keys that the rows carry."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from app.policy.model.context import StepContext
from app.policy.statements.cells import folded, same_reference, squashed
from app.policy.statements.model import Row, Shape, Why
from app.policy.statements.steps import Sent, keys_of

_ID = "[a-z0-9._:-]"
_CODE = 10  # The length of the code at the end of a key.
_KEY_END = re.compile(rf"-v[0-9]{{1,9}}\.[a-z2-7]{{{_CODE}}}")
_OLD_KEY = re.compile(rf"(?<!{_ID})(?=({_ID}+/{_ID}+))")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{32}\b")
_VERSION = re.compile(r"v[0-9]")
_WORD = re.compile(r"[^\W_]+")
_LONGEST_KEY = 300
_TELLING_PREFIX = 12  # So much of the start of a long run id is taken as a cut key.

# Given an adapter's version and a key: the reference, if that adapter makes it from the key alone.
ReferenceOf = Callable[[str, str], str | None]


class ByKey:
    def __init__(
        self, rows: Sequence[Row], key_uuid: Callable[[str], str], reference_of: ReferenceOf
    ) -> None:
        self._rows, self._key_uuid, self._reference_of = rows, key_uuid, reference_of
        # The rows by each thing in them that could be a key, or the end of one.
        self._index: dict[str, list[Row]] = {}
        self._has_uuids = False
        self._steps_of: Counter[Row] = Counter()
        self._old_keys: dict[Row, list[str]] = {}  # Those that were found, which are ours.
        for row in rows:
            text = folded(row.cells[0])
            tokens = {uuid.replace("-", "") for uuid in _UUID.findall(text)}
            self._has_uuids |= bool(tokens)
            tokens.update(end[-_CODE:] for end in _KEY_END.findall(text))
            if "/" in text:
                tokens.update(_OLD_KEY.findall(text))
            for token in tokens:
                self._index.setdefault(token, []).append(row)

    def rows_of(self, ctx: StepContext) -> tuple[Row, ...]:
        """Return the rows that carry one of the step's keys. Call it once for each step."""
        found: list[Row] = []
        for key in keys_of(ctx):
            if carrying := self._carrying(key):
                found += carrying
                if reference := self._reference_of(ctx.contract.version, key):
                    _rename_first(carrying, reference, ctx.step.evidence.references)
        rows = tuple(dict.fromkeys(found))
        for row in rows:
            self._steps_of[row] += 1
        return rows

    def _carrying(self, key: str) -> list[Row]:
        lower = key.lower()
        if "/" in key:
            found = [*self._index.get(lower, ())]
            for row in found:
                self._old_keys.setdefault(row, []).append(lower)
        else:
            ending_so = self._index.get(lower[-_CODE:], ())
            found = [row for row in ending_so if lower in folded(row.cells[0])]
        if self._has_uuids:
            found += self._index.get(self._key_uuid(key).replace("-", ""), ())
        return found

    def pair(self, steps: Sequence[Sent]) -> dict[Row, Why]:
        """Leave each step only the rows that are its effects, and return the ambiguous rows."""
        self._index.clear()
        ambiguous = {}
        for step in steps:
            own = []
            for row in step.rows:
                if not row.is_effect:
                    step.unclear = step.unclear or (Why.ROW_LEFT_OUT, row)
                elif self._steps_of[row] == 1:
                    own.append(row)
                else:
                    ambiguous[row], step.unclear = Why.SEVERAL_STEPS, (Why.ROW_AMBIGUOUS, row)
                    known = map(same_reference, step.references)
                    step.is_listed |= same_reference(row.reference) in known
            step.rows = tuple(own)
        return ambiguous

    def similar(self, steps: Sequence[Sent]) -> Iterator[tuple[Sent, Row]]:
        """Yield each of these steps in doubt whose key a row may hold in a damaged form.

        Destinations cut long texts, drop punctuation, insert spaces, and move text to another
        column. Such a row is not evidence of an effect, but it rules out absence.
        """
        marks = [(step, *self._marks(step)) for step in steps]
        codes = {code for _, own, _ in marks for code in own}
        names = {name for _, _, name in marks}
        lengths, ordered = {*map(len, names)}, sorted(names)
        with_code: dict[str, Row] = {}
        with_name: dict[str, Row] = {}
        ending_in: dict[str, Row] = {}
        for row in self._rows:
            text = squashed(row.text)
            for code in codes.intersection([text[at : at + _CODE] for at in range(len(text))]):
                with_code[code] = row
            text = squashed(self._without_whole_keys(row, row.text))
            for found in _VERSION.finditer(text):
                end = found.start()
                for name in names.intersection([text[max(end - n, 0) : end] for n in lengths]):
                    with_name[name] = row
            if row not in self._steps_of:
                for tail in _tails(row.cells[0]):
                    at = bisect_left(ordered, tail)
                    if at < len(ordered) and ordered[at].startswith(tail):
                        ending_in[tail] = row
        for step, own, name in marks:
            shortest = min(len(squashed(step.run)), _TELLING_PREFIX)
            starts = (name[:length] for length in range(shortest, len(name) + 1))
            rows = (*map(with_code.get, own), with_name.get(name), *map(ending_in.get, starts))
            if similar := next(filter(None, rows), None):
                yield step, similar

    def _marks(self, step: Sent) -> tuple[list[str], str]:
        """Return the random parts of the step's keys, and the part that names the step."""
        keys = step.doubt.keys if step.doubt else ()
        uuids = [self._key_uuid(key).replace("-", "") for key in keys]
        codes = [key[-_CODE:] for key in keys if "/" not in key]
        codes += [part for uuid in uuids for part in (uuid[:_CODE], uuid[-_CODE:])]
        return codes, squashed(step.run + step.step)

    def _without_whole_keys(self, row: Row, text: str) -> str:
        """Remove the keys that are intact. Each names one step, perhaps of another store."""
        text = _KEY_END.sub("\t", folded(text))
        for key in self._old_keys.get(row, ()):
            text = text.replace(key, "\t")
        return text


def _rename_first(rows: Sequence[Row], reference: str, known: Sequence[str]) -> None:
    """Give a key's first effect the reference that its adapter makes from that key.

    The destination's own id is only another name for that effect. Any further id is a duplicate.
    """
    named = {
        row: same_reference(row.reference)
        for row in rows
        if row.is_effect and row.reference and row.shape is not Shape.GARBLED
    }
    if same_reference(reference) not in named.values():
        others = {*map(same_reference, known)}
        first = next((each for each in named.values() if each not in others), None)
        for row in (row for row, each in named.items() if each == first):
            row.reference = reference


def _tails(cell: str) -> Iterator[str]:
    """Yield the ends of a cell that begin at a word, without a last `v` that starts a version."""
    words, tail = _WORD.findall(folded(cell[-_LONGEST_KEY:])), ""
    for word in reversed(words[:-1] if words[-1:] == ["v"] else words):
        yield (tail := word + tail)
