"""Each protocol case, against each client."""

import counterfoil_client
import pytest

from app.policy.classify.external import CODES
from app.policy.rules.external_jobs import GuardVerdict
from tests.protocol.node import TOGETHER
from tests.protocol.runner import Player, load_cases

pytestmark = TOGETHER
CASES = load_cases()


@pytest.mark.parametrize("name", CASES)
def test_case(name, server, proxy, driver):
    try:
        Player(server, proxy, driver).play(CASES[name])
    except BaseException:
        driver.stop()  # It may be in the middle of a block.
        raise


def expected(field, name):
    steps = [step for case in CASES.values() for step in case]
    steps += [inner for step in steps for inner in step.get("meanwhile", ())]
    return {step[field][name] for step in steps if name in (step.get(field) or ())}


def test_cases_cover_every_verdict_report_and_error():
    exported = (getattr(counterfoil_client, name) for name in counterfoil_client.__all__)
    errors = {
        each.__name__
        for each in exported
        if isinstance(each, type) and issubclass(each, counterfoil_client.CounterfoilError)
    }
    # The first is only a base class, and only Python's `with` raises the second.
    assert errors - expected("raises", "type") == {"CounterfoilError", "AlreadyDone"}
    assert expected("report", "outcome") == {*CODES}
    assert expected("answer", "verdict") >= {*GuardVerdict}
