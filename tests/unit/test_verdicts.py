"""A probe's verdicts claim no more than it observed, and its report lists every effect."""

import random

import pytest

from app.cli.commands.probe import view_of
from app.policy.model.attempt import Observation
from app.policy.model.contract import Contract, Lookup
from app.policy.model.enums import ErrorCode, Kind, Outcome
from app.probe.record import WRITTEN, Halt, Record, Sent, Trial, Undo, to_withdraw

CHECKS = dict(
    zip(WRITTEN, ("repeat", "concurrent_repeats", "dropped_reply", "key_lifetime"), strict=True)
)
FAILURES = [
    (Outcome.UNCLEAR, ErrorCode.TIMED_OUT, None),
    (Outcome.UNCLEAR, ErrorCode.UNDECLARED_STATUS, 409),
    (Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, 200),
    (Outcome.NOT_SENT, ErrorCode.CONNECTION_FAILED, None),
    (Outcome.RATE_LIMITED, ErrorCode.RATE_LIMITED, 429),
    (Outcome.REJECTED, ErrorCode.REJECTED, 400),
]


def any_record(chance):
    lookup = chance.choice([None, Lookup(), Lookup(2.0)])
    contract = Contract("a", holds_for=chance.choice([None, 60.0, 86400.0]), lookup=lookup)
    sent = []

    def add(trial, kind, references):
        now = float(len(sent))
        good = Outcome.SUCCEEDED if kind is Kind.WRITE else Outcome.ANSWERED
        seen = Observation(good, now, None, 200, references, complete=True)
        if chance.random() < 0.25:
            outcome, code, status = chance.choice(FAILURES)
            seen = Observation(outcome, now, code, status)
        sent.append(Sent(trial, kind, f"key:{trial}", now, seen))

    def name(number):
        return chance.choice([f"o-{number}"] * 12 + [f"o-{number}b", "o-0", "theirs"])

    for number, trial in enumerate(WRITTEN):
        for _ in range(chance.randrange(4)):
            add(trial, Kind.WRITE, (name(number),))
            if lookup and chance.random() < 0.7:
                add(
                    trial, Kind.LOOKUP, tuple({name(number): 0 for _ in range(chance.randrange(3))})
                )
    if lookup:
        add(Trial.UNUSED_KEY, Kind.LOOKUP, ("theirs",) * (chance.random() < 0.1))
    halt = chance.choice([None, None, None, *Halt])
    return Record(contract, 100.0, chance.choice([*Undo]), True, True, tuple(sent), halt)


@pytest.mark.parametrize("seed", range(4))
def test_verdicts_follow_from_what_was_seen(seed):
    chance, met = random.Random(seed), set()
    for _ in range(150):
        record = any_record(chance)
        view = view_of(record)
        verdicts = {check["name"]: check["verdict"] for check in view["checks"]}
        met |= {verdicts["repeat"]}
        replied = set()
        for trial, check in CHECKS.items():
            writes = [
                s.observation for s in record.sent if (s.trial, s.kind) == (trial, Kind.WRITE)
            ]
            named = {reference for seen in writes for reference in seen.references}
            left = {each["reference"] for each in view["effects"] if each["key"] == f"key:{trial}"}
            replied |= named
            assert named <= left
            assert left or all(seen.outcome is not Outcome.UNCLEAR for seen in writes)
            if record.contract.holds_for == 60.0:
                assert len(named) < 2 or view["result"] == verdicts[check] == "broke"
                assert verdicts[check] != "held" or (len(writes) > 1 and len(named) == 1)
        assert {reference for _, reference in to_withdraw(record)} <= replied
        assert not (record.halt and view["result"] == "held")
    assert met == {"held", "broke", "untested", "not_declared"}
