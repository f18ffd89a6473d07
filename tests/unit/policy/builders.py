"""Builders of steps and contexts, for tests that call the policy rules directly.

The step under test is `pay`, in run `r` of workflow `w`. Its adapter is also called `pay`.
"""

import pytest

from app.policy.model.attempt import Attempt
from app.policy.model.context import GlobalState, context_of
from app.policy.model.contract import Contract
from app.policy.model.enums import Direction, Ending, Kind, Outcome, State
from app.policy.model.frozen import replace
from app.policy.model.keys import key_for
from app.policy.model.plan import Plan, StepPlan, Undo
from app.policy.model.run import Run
from app.policy.model.step import Doubt, Evidence, Step, Writes

KEY = key_for("r", "pay", 1, "seed")
# The first write began at SENT_AT, and timed out at ENDED_AT.
SENT_AT, TIMEOUT, ENDED_AT, NOW = 1000.0, 10.0, 1010.0, 1100.0
UNDO = Undo("undo")


def step(name="pay", **fields):
    """Build a step that has its input, and has not been sent."""
    return Step(name, "pay", **{"input": "input-1", **fields})


def tried(outcome, name="pay", *, writes=None, **fields):
    """Build a step whose one write had this outcome."""
    first = Writes(
        count=1,
        attempts_used=1,
        first_sent_at=SENT_AT,
        ended_at=ENDED_AT,
        outcome=outcome,
        binding="binding",
        accounts=("account",),
    )
    return step(name, writes=replace(first, **(writes or {})), **fields)


def in_doubt(name="pay", *, references=(), doubt=None, outcome=Outcome.UNCLEAR, **fields):
    """Build a step whose first write may have made an effect."""
    first = Doubt(1, (1,), ENDED_AT, KEY, "binding", "account")
    evidence = Evidence(references, (replace(first, **(doubt or {})),))
    return tried(outcome, name, **{"evidence": evidence, "state": State.UNKNOWN, **fields})


def succeeded(name="pay", *, references=("ref-1",), queued=(), **fields):
    fields = {"ending": None if queued else Ending.VERIFIED_SUCCESS, **fields}
    return tried(Outcome.SUCCEEDED, name, evidence=Evidence(references, queued=queued), **fields)


def withdrawal(build, parent="pay", target="ref-1", **fields):
    """Build a withdrawal with `step`, `in_doubt` or `succeeded`."""
    name = f"{parent}.withdraw-1"
    return build(name, direction=Direction.WITHDRAWAL, parent=parent, target=target, **fields)


def release(build, parent="pay", target="ref-1", **fields):
    name = f"{parent}.release"
    return build(name, direction=Direction.RELEASE, parent=parent, target=target, **fields)


def attempt(kind=Kind.WRITE, **fields):
    return Attempt(2, kind, KEY, NOW, TIMEOUT, "binding", **fields)


def context(*steps, of="pay", now=NOW, contract=None, edited=None, plan=None, run=None, **state):
    """Build the context of one step. Each forward step needs all that are listed before it.

    `contract`, `plan`, `run` and `state` are fields of the Contract, of each StepPlan, of the Run
    and of the GlobalState. `edited` are the Contract's fields after an edit of the definitions.
    """
    steps = {each.name: each for each in steps or [step()]}
    forward = [name for name, each in steps.items() if each.parent is None]
    plans = {
        name: StepPlan("pay", ancestors=tuple(forward[:at][::-1]), **(plan or {}))
        for at, name in enumerate(forward)
    }
    first = Contract("pay", "v1", timeout=TIMEOUT, **(contract or {}))
    current = first if edited is None else Contract("pay", "v2", timeout=TIMEOUT, **edited)
    global_state = GlobalState(
        now, {"pay": current}, lambda _: first, lambda _: Plan("w", "v1", plans)
    )
    whole = Run("r", "w", "v1", "input-1", "shop", False, SENT_AT, steps, key_seed="seed")
    return context_of(replace(whole, **(run or {})), of, replace(global_state, **state))


def table(names, rows):
    """Parametrize a test with `{description: row}`."""
    return pytest.mark.parametrize(names, rows.values(), ids=list(rows))
