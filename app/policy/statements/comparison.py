"""Sorts an adapter's steps and a statement's rows into the groups of a preview."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence

from app.policy.access import Actor
from app.policy.model.context import StepContext
from app.policy.model.step import Step
from app.policy.statements import cells, steps
from app.policy.statements.absence import Coverage
from app.policy.statements.by_key import ByKey, ReferenceOf
from app.policy.statements.by_values import ByValues, value_at
from app.policy.statements.cells import same_reference
from app.policy.statements.model import Entry, Finding, Group, Interval, Layout, Row, Why
from app.policy.statements.steps import Sent, WriteOf


class Comparison:
    """Give it every step of the adapter with `add`, and then read `entries` once."""

    def __init__(
        self,
        rows: Sequence[Row],
        layout: Layout,
        interval: Interval | None,
        key_uuid: Callable[[str], str],
        write_of: WriteOf,
        reference_of: ReferenceOf = lambda version, key: None,
    ) -> None:
        assert layout.key or interval, "Pairing by values needs an interval."
        self._rows, self._interval, self._write_of = rows, interval, write_of
        self._fields = [field for field, _ in layout.match]
        self._pairing = ByKey(rows, key_uuid, reference_of) if layout.key else ByValues(rows)
        self._steps: list[Sent] = []
        # For each reference in the file: how many steps have or had it, or have a row with it.
        self._claims = Counter({same_reference(row.reference): 0 for row in rows})
        # The fields of `match` that no step has had so far, or None before the first step.
        self.unknown_fields: set[str] | None = None

    def needs_input(self, step: Step) -> bool:
        if self._interval is None or not self._fields:
            return False
        return step.evidence.in_doubt or steps.may_be_in(step, self._interval)

    def needs_attempts(self, step: Step) -> bool:
        return steps.needs_attempts(step, self._interval)

    def add(self, ctx: StepContext, step_input: object, attempts: Mapping[int, float]) -> None:
        """Add a step. Of its run, only the step itself is read."""
        step, interval = ctx.step, self._interval
        for reference in {
            *map(same_reference, (*step.evidence.references, *step.evidence.refused))
        }:
            if reference in self._claims:
                self._claims[reference] += 1
        if isinstance(self._pairing, ByKey):
            rows = self._pairing.rows_of(ctx)
            if rows or step.evidence.in_doubt or steps.is_expected(step, interval):
                self._keep(ctx, attempts).rows = rows
        elif interval and self.needs_input(step):
            texts = {field: value_at(field, ctx.run.id, step_input) for field in self._fields}
            if step_input is not None:
                lacking = {field for field, text in texts.items() if not text}
                known = self.unknown_fields
                self.unknown_fields = lacking if known is None else lacking & known
            sent = self._keep(ctx, attempts)
            self._pairing.add(sent, [*texts.values()], steps.may_be_in(step, interval))

    def entries(self, actor: Actor) -> list[Entry]:
        ambiguous = self._pairing.pair(self._steps)
        entries = [
            Entry(Group.AMBIGUOUS, why=why, rows=(r.number,)) for r, why in ambiguous.items()
        ]
        entries += self._foreign(ambiguous)
        for step in self._steps:
            for reference in _new_rows(step):
                self._claims[reference] += 1
        disagree = self._references_disagree()
        width = self._padded_width()
        listed: list[Sent] = []
        doubts: list[Sent] = []
        for step in self._steps:
            own = [*self._entries_of(step, disagree, width)]
            entries += own
            group = next((each.group for each in own if each.group is not Group.AMBIGUOUS), None)
            # Equal values can be a coincidence, so a pairing by them alone proves nothing.
            if step.rows and group and (step.is_verified or not self._fields):
                listed.append(step)
            if step.doubt and not any(each.finding for each in own):
                doubts.append(step)
        listed.sort(key=lambda step: step.rows[0].number)
        gap = Why.SUCCESS_MISSING if any(each.group is Group.MISSING for each in entries) else None
        gap = Why.CUT_SHORT if cells.is_cut(self._rows) else gap
        coverage = Coverage(actor, self._interval, listed, gap)
        entries += self._entries_in_doubt(doubts, coverage)
        order = {group: place for place, group in enumerate(Group)}
        entries.sort(key=lambda each: order[each.group])
        return entries

    def _keep(self, ctx: StepContext, attempts: Mapping[int, float]) -> Sent:
        self._steps.append(steps.summary(ctx, self._interval, self._write_of, attempts))
        return self._steps[-1]

    def _foreign(self, ambiguous: Container[Row]) -> Iterator[Entry]:
        ours = {row for step in self._steps for row in step.rows}
        for row in self._rows:
            if row.is_effect and not (row in ours or row in ambiguous or cells.is_summary(row)):
                yield Entry(Group.FOREIGN, rows=(row.number,))

    def _references_disagree(self) -> bool:
        """Tell whether the successes' rows suggest that the column does not hold references."""
        successes = [step for step in self._steps if step.references and step.rows]
        is_any_other = any(len(step.rows) == 1 for step in successes)
        return is_any_other and not any(map(_known_rows, successes))

    def _padded_width(self) -> int:
        """Return the width to which the destination pads its numbers with zeros, or 0.

        A spreadsheet drops those zeros. Without them, a later report would look like a duplicate.
        """
        known = [each for step in self._steps if step.is_verified for each in step.references]
        is_padded = all(map(str.isdigit, known)) and any(each[0] == "0" for each in known)
        return len(known[0]) if is_padded and len({*map(len, known)}) == 1 else 0

    def _entries_of(self, step: Sent, disagree: bool, width: int) -> Iterator[Entry]:
        """Yield what the step's rows show, or that it is missing."""
        if not step.rows:
            if step.is_expected and not step.is_listed:
                yield _entry(Group.MISSING, step, *_unclear(step), references=step.references)
            return
        known, new = _known_rows(step), _new_rows(step)
        flaws = {row: why for row in step.rows if (why := self._flaw(step, row, disagree))}
        usable = [row for row in new.values() if row not in flaws]
        if step.references and not known and len(usable) == 1:
            flaws[usable.pop()] = Why.OTHER_REFERENCE
        for row, why in flaws.items():
            step.unclear = (Why.ROW_AMBIGUOUS, row)
            yield _entry(Group.AMBIGUOUS, step, why, row)
        rows = [*known.values(), *usable]
        if not rows:
            return
        numbers = tuple(row.number for row in rows)
        added = tuple(row.reference.zfill(width * row.reference.isdigit()) for row in usable)
        references = (*known, *added)
        finding = Finding(added, numbers[len(known) :]) if usable else None
        group = Group.DUPLICATED if rows[1:] else Group.FOUND if usable else Group.CONFIRMED
        why_so = Why.ALREADY_KNOWN if rows[1:] and not usable else None
        yield Entry(group, step.run, step.step, why_so, numbers, references, step.revision, finding)

    def _flaw(self, step: Sent, row: Row, disagree: bool) -> Why | None:
        """Return why one of the step's rows cannot be taken as evidence, or None."""
        reference = same_reference(row.reference)
        if reference in map(same_reference, step.references):
            return None
        flaws = {
            Why.NO_REFERENCE: not row.reference,
            Why.DAMAGED_REFERENCE: cells.is_damaged(row, self._rows),
            Why.REFUSED_REFERENCE: reference in map(same_reference, step.refused),
            Why.SHARED_REFERENCE: self._claims[reference] > 1,
            Why.REFERENCES_DISAGREE: disagree and not (step.references and len(step.rows) == 1),
            Why.IN_FLIGHT: step.is_sending,
        }
        return next((why for why, holds in flaws.items() if holds), None)

    def _entries_in_doubt(self, doubts: Sequence[Sent], coverage: Coverage) -> Iterator[Entry]:
        for step in doubts:
            assert step.doubt
            if step.references:
                step.unclear = (Why.HAS_EFFECT, None)
            elif not step.unclear and (why := coverage.blocker(step.doubt)):
                step.unclear = (why, None)
        # This search reads every cell, so it is made only for steps that nothing else rules out.
        if candidates := [step for step in doubts if not step.unclear]:
            for step, row in self._pairing.similar(candidates):
                step.unclear = (Why.ROW_SIMILAR, row)
        for step in doubts:
            assert step.doubt
            if step.unclear:
                yield _entry(Group.UNDECIDED, step, *step.unclear)
            else:
                finding = Finding(through=coverage.through(step.doubt))
                yield _entry(Group.ABSENT, step, None, None)._replace(finding=finding)


def _known_rows(step: Sent) -> dict[str, Row]:
    """Return a row for each reference that the step has and the statement lists."""
    rows = _by_reference(step)
    return {each: row for each in step.references if (row := rows.get(same_reference(each)))}


def _new_rows(step: Sent) -> dict[str, Row]:
    """Return a row for each reference that the statement lists and the step does not have."""
    known = {*map(same_reference, step.references)}
    return {each: row for each, row in _by_reference(step).items() if each not in known}


def _by_reference(step: Sent) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for row in step.rows:
        found.setdefault(same_reference(row.reference), row)
    return found


def _unclear(step: Sent) -> tuple[Why | None, Row | None]:
    return step.unclear or (None, None)


def _entry(
    group: Group, step: Sent, why: Why | None, row: Row | None, references: tuple[str, ...] = ()
) -> Entry:
    rows = (row.number,) if row else ()
    return Entry(group, step.run, step.step, why, rows, references, step.revision)
