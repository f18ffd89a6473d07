"""Pairs rows with steps by their values, for a destination that does not carry keys."""

from collections import Counter
from collections.abc import Iterator, Sequence

from app.policy.statements import cells
from app.policy.statements.model import Row, Why
from app.policy.statements.steps import Sent

RUN_ID = "run.id"
Values = tuple[str, ...]


def value_at(field: str, run_id: str, step_input: object) -> str:
    """Return the text of `run.id`, or of a field such as `input.amount`. It is empty if unknown."""
    if field == RUN_ID:
        return run_id
    value = step_input
    for name in field.split(".")[1:]:
        value = value.get(name) if isinstance(value, dict) else None
    return cells.text_of(value).strip()


class ByValues:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._steps: dict[Values, list[Sent]] = {}
        self._outside: set[Sent] = set()
        self._paired: set[Row] = set()

    def add(self, step: Sent, texts: Sequence[str], is_inside: bool) -> None:
        """Add a step. One from outside the interval gets no row, but makes its values ambiguous."""
        if not all(texts):
            step.unclear, step.is_expected = (Why.NO_VALUES, None), False
            return
        self._steps.setdefault(tuple(map(cells.exact, texts)), []).append(step)
        if not is_inside:
            self._outside.add(step)

    def pair(self, _: Sequence[Sent]) -> dict[Row, Why]:
        """Give a step a row if each is the other's only fit, and return the ambiguous rows."""
        fitting: dict[Values, list[Row]] = {}
        for row in self._rows:
            if (values := tuple(map(cells.exact, row.cells))) in self._steps:
                fitting.setdefault(values, []).append(row)
        ambiguous: dict[Row, Why] = {}
        for values, rows in fitting.items():
            steps, effects = self._steps[values], [row for row in rows if row.is_effect]
            self._paired.update(rows)
            if not effects:
                for step in steps:
                    step.unclear = (Why.ROW_LEFT_OUT, rows[0])
            elif len(steps) == len(effects) == 1 and steps[0] not in self._outside:
                steps[0].rows = tuple(effects)
            else:
                why = Why.SEVERAL_ROWS if len(effects) > 1 else Why.OUTSIDE_INTERVAL
                ambiguous |= dict.fromkeys(effects, Why.SEVERAL_STEPS if steps[1:] else why)
                listed = {cells.same_reference(row.reference) for row in effects}
                for step in steps:
                    step.unclear = (Why.ROW_AMBIGUOUS, effects[0])
                    step.is_listed = not listed.isdisjoint(
                        map(cells.same_reference, step.references)
                    )
        return ambiguous

    def similar(self, steps: Sequence[Sent]) -> Iterator[tuple[Sent, Row]]:
        """Yield each of these steps that a row which fits no step might describe.

        The row may have a value in another format, or an amount less a fee. It is enough that it
        agrees in one value that no other step has, or in all the values that it has.
        """
        wanted = {*steps}
        sharing = Counter[tuple[int, str]]()
        for values, alike in self._steps.items():
            for value in enumerate(values):
                sharing[value] += len(alike)
        in_column: dict[tuple[int, str], Row] = {}
        in_full: dict[tuple[int, ...], dict[Values, Row]] = {}
        for row in self._rows:
            if row in self._paired or (cells.is_summary(row) and not all(row.cells)):
                continue
            for at, cell in enumerate(row.cells):
                in_column |= {(at, form): row for form in cells.loose(cell)}
            if filled := tuple(at for at, cell in enumerate(row.cells) if cell):
                in_full.setdefault(filled, {})[_loosest(row.cells, filled)] = row
        for values, alike in self._steps.items():
            if wanted.isdisjoint(alike):
                continue
            own = (value for value in enumerate(values) if sharing[value] == len(alike))
            rows = [in_column.get((at, form)) for at, value in own for form in cells.loose(value)]
            rows += [known.get(_loosest(values, filled)) for filled, known in in_full.items()]
            if similar := next(filter(None, rows), None):
                yield from ((step, similar) for step in alike if step in wanted)


def _loosest(values: Values, columns: Sequence[int]) -> Values:
    return tuple(min(cells.loose(values[at]), key=len, default="") for at in columns)
