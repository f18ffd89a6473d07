"""Comparing a true ledger with statements that are incomplete or untidy."""

from collections import Counter
from random import Random

import pytest

from app.adapters.call import key_uuid
from app.policy.access import Actor
from app.policy.model.enums import Role
from app.policy.model.keys import key_for
from app.policy.statements import cells
from app.policy.statements.comparison import Comparison
from app.policy.statements.model import Group, Interval, Layout, Row, Why
from tests.unit.policy.builders import context, in_doubt, succeeded

BY_KEY = Layout(key="Key", reference="Id", every_row=True)
BY_VALUES = Layout(match=(("input.order", "Order"),), reference="Id", every_row=True)
DAY = Interval(1000.0, 9000.0, 100.0)
ADMIN = Actor("kim", Role.ADMIN)


def sent(run, at, reference=None, seed="seed"):
    """Build a step whose write took from `at` to `at + 1`. It is in doubt without a reference."""
    writes = {"first_sent_at": at, "ended_at": at + 1}
    doubt = {"key": key_for(run, "pay", 1, seed), "may_send_until": at + 1}
    step = (
        succeeded(references=(reference,), writes=writes)
        if reference
        else in_doubt(doubt=doubt, writes=writes)
    )
    return context(step, run={"id": run, "key_seed": seed})


def compared(steps, lines, layout=BY_KEY):
    """`lines` are pairs of a reference and a text, with False after them if it is no effect."""
    rows = [
        Row(number, (text,), reference, not rest, f"{reference}\t{text}")
        for number, (reference, text, *rest) in enumerate(lines, 2)
    ]
    comparison = Comparison(rows, layout, DAY, key_uuid, str)
    for ctx in steps:
        comparison.add(ctx, {"order": ctx.run.id}, {})
    return comparison.entries(ADMIN)


def groups(steps, lines):
    return {each.run: each.why or each.group for each in compared(steps, lines) if each.run}


def world(chance, layout):
    """Return steps, the true references of each run, and the ledger's lines in order of time."""
    seed, spell = chance.choice(
        [("seed", str), ("seed", str.upper), ("seed", key_uuid), (None, str)]
    )
    steps, truth, lines = [], {}, []
    for number in range(1, chance.randint(2, 25)):
        run, fate = f"p-{number}", chance.choice(["paid"] * 3 + ["made", "lost", "twice"])
        truth[run] = [f"r{number}-{n}" for n in range({"lost": 0, "twice": 2}.get(fate, 1))]
        steps.append(
            sent(run, 1000.0 + 10 * number, truth[run][0] if fate == "paid" else None, seed)
        )
        text = f"to {spell(steps[-1].key)}" if layout.key else run
        lines += [(reference, text) for reference in truth[run]]
    return steps, truth, lines


def spoiled(chance, lines, steps, layout):
    """Damage a statement in one of the ways that really happen."""
    doubts = {ctx.run.id for ctx in steps if ctx.step.evidence.in_doubt}
    at = chance.randint(0, len(lines))

    def of_doubts(change):
        return [change(*e) if f"p-{e[0][1:].split('-')[0]}" in doubts else e for e in lines]

    ways = [
        lines[:at],
        lines[::-1][: max(at, 3)] if len({text for _, text in lines[-3:]}) == 3 else [],
        [(f"other-{reference}", text) for reference, text in lines[at:]],
        of_doubts(lambda reference, text: (reference, text, False)),
        of_doubts(lambda reference, text: ("", text)),
        of_doubts(lambda reference, text: (reference, text.replace("-", " "))),
        of_doubts(lambda reference, text: (reference, text[:-3] if layout.key else f"#{text}")),
    ]
    way = chance.randrange(len(ways))
    return way, ways[way]


@pytest.mark.parametrize("layout", [BY_KEY, BY_VALUES], ids=["key", "values"])
def test_no_statement_shows_the_absence_of_a_true_effect(layout):
    seen = Counter()
    for seed in range(300):
        chance = Random(seed)
        steps, truth, lines = world(chance, layout)
        way, damaged = spoiled(chance, lines, steps, layout)
        # These two can leave too few successes to reveal the file's order, or its account.
        paid = {each for ctx in steps for each in ctx.step.evidence.references}
        if way in (1, 2) and sum(line[0].removeprefix("other-") in paid for line in damaged) < 2:
            continue
        for entry in compared(steps, damaged, layout):
            seen[entry.group] += 1
            if entry.group is Group.ABSENT:
                assert truth[entry.run] == [], (seed, way, entry)
            elif entry.finding:
                assert {*entry.finding.references} <= {*truth[entry.run]}, (seed, way, entry)
    assert all(seen[group] for group in Group if layout.key or group is not Group.DUPLICATED)


def test_a_complete_statement_settles_every_doubt_between_two_successes():
    for seed in range(100):
        steps, truth, lines = world(chance := Random(seed), BY_KEY)
        ends = [sent("first", 1000.0, "r-first"), sent("last", 2000.0, "r-last")]
        lines += [(f"r-{ctx.run.id}", ctx.key) for ctx in ends]
        chance.shuffle(lines)
        found = groups(steps + ends, lines)
        for ctx in steps:
            due = [Group.ABSENT, Group.FOUND, Group.DUPLICATED][len(truth[ctx.run.id])]
            assert found[ctx.run.id] is (due if ctx.step.evidence.in_doubt else Group.CONFIRMED)


@pytest.mark.parametrize(("lasted", "group"), [(1, Group.ABSENT), (30, Why.NO_LATER_EFFECT)])
def test_an_effect_sent_while_a_write_hung_does_not_show_that_the_file_goes_on(lasted, group):
    doubt = {"key": key_for("lost", "pay", 1, "seed"), "may_send_until": 1100.0 + lasted}
    step = in_doubt(doubt=doubt, writes={"first_sent_at": 1100.0, "count": 1})
    lost, paid = context(step, run={"id": "lost", "key_seed": "seed"}), sent("paid", 1100.0, "r")
    assert groups([lost, paid], [("r", paid.key)])["lost"] is group


def test_an_old_key_counts_only_where_no_character_of_an_id_adjoins_it():
    steps = [sent(run, 1100.0, seed=None) for run in ("1", "11", "2", "3", "A", "a")]
    last = sent("z", 1200.0, "r", seed=None)
    lines = [("r1", "(11/PAY-V1)"), ("r2", "x2/pay-v1"), ("r3", "3/pay-v12"), ("r4", "a/pay-v1")]
    assert groups([*steps, last], [*lines, ("r", last.key)]) == {
        "1": Group.ABSENT,
        "11": Group.FOUND,
        "2": Why.ROW_SIMILAR,
        "3": Why.ROW_SIMILAR,
        "A": Why.ROW_AMBIGUOUS,
        "a": Why.ROW_AMBIGUOUS,
        "z": Group.CONFIRMED,
    }


def test_a_reference_that_lost_its_leading_zeros_is_the_same():
    step = sent("a", 1100.0, "00417")
    assert groups([step], [("417", step.key), ("0417", step.key)]) == {"a": Group.CONFIRMED}


@pytest.mark.parametrize(
    ("value", "same", "other"),
    [
        (1250.5, ["1250.50", "1,250.50", "1.250,50", "1 250,5", "+01250.5"], ["-1250.5", "12505"]),
        (1200, ["1.2E+03", "1.200e+3"], ["12e2", "1.2E-03"]),
        (1250, ["1250.00", "1'250", "€1,250.00", "1.250,00 EUR"], ["1,250", "1.250", "inv 1250"]),
        ("Acme  Ltd", ["ACME LTD"], ["Acme"]),
    ],
)
def test_values_are_equal_only_where_a_cell_has_one_reading(value, same, other):
    form = cells.exact(cells.text_of(value))
    assert [cell for cell in (*same, *other) if cells.exact(cell) == form] == same
