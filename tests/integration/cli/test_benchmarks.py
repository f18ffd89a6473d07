"""The benchmarks judge rightly, still drive the product, and the page says what they measured."""

import json
from xml.etree import ElementTree

import pytest

from benchmarks import engines, processes, report, trials
from benchmarks.trials import Claim
from benchmarks.workload import Fault


@pytest.mark.parametrize(
    ("faults", "effects", "claim", "counted"),
    [
        ([], 1, Claim.DONE, set()),
        ([], 2, Claim.DONE, {"duplicated"}),
        ([], 0, Claim.DONE, {"false_claims"}),
        ([Fault.LOST_REPLY], 1, Claim.NOT_DONE, {"false_claims"}),
        ([Fault.LOST_REPLY], 1, Claim.UNKNOWN, {"unknown"}),
        ([Fault.LOST_REQUEST], 0, Claim.NOT_DONE, {"abandoned"}),
        ([Fault.REJECTION], 0, Claim.NOT_DONE, set()),
    ],
)
def test_a_claim_is_judged_by_the_ledger(faults, effects, claim, counted):
    found = trials.judge([{"order": "o", "faults": faults}], [claim], {"o": ["x"] * effects})
    assert {name for name, count in found.items() if count} == counted


def test_serve_is_driven_through_its_api(tmp_path):
    orders = [
        {"kind": "opaque", "order": fault.value, "faults": [fault]}
        for fault in (Fault.LOST_REPLY, Fault.LOST_REQUEST, Fault.REJECTION)
    ]
    engine = engines.ENGINES["counterfoil-sqlite"]
    with processes.destination() as to, engines.started(engine, to, tmp_path) as server:
        server.submit(orders)
        assert trials.rate(server, to, 3) > 0
        assert trials.rate_one_by_one(server, to, 3) > 0
        assert server.claims(orders) == [Claim.UNKNOWN, Claim.UNKNOWN, Claim.NOT_DONE]
        assert to.read("/ledger").keys() & set(Fault) == {Fault.LOST_REPLY}


def test_the_page_and_its_chart_hold_the_kept_results():
    results, page = json.loads(report.RESULTS.read_text()), report.PAGE.read_text("utf-8")
    assert report.page_for(results, page) == page
    assert report.chart_for(results) == report.CHART.read_text("utf-8")
    described = ElementTree.parse(report.CHART).findtext("{*}desc")
    assert all(
        described.count(engines.ENGINES[name].label) == 2
        for name in results["speed"]
        if name != "bare"
    )
