"""The benchmarks judge rightly, still drive the product, and the page says what they measured."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection
from xml.etree import ElementTree

import pytest
from ruamel.yaml import YAML

from app.engine.maintenance.verify import verify
from benchmarks import engines, machine, outage, processes, report, stores, trials, workload
from benchmarks.outage_destination import Outage, failing_destination
from benchmarks.specimens import WaitingSpecimens
from benchmarks.trials import Call, Claim
from benchmarks.workload import Fault
from tests.support.bench import Bench
from tests.support.flows import signal, states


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
        assert min(server.one_by_one(to, 3).values()) > 0
        assert server.claims(orders) == [Claim.UNKNOWN, Claim.UNKNOWN, Claim.NOT_DONE]
        assert to.read("/ledger").keys() & set(Fault) == {Fault.LOST_REPLY}


def test_the_outage_part_changes_no_default():
    adapters = YAML(typ="safe").load(workload.OUTAGE_DEFINITIONS)["adapters"]
    assert tuple(adapters) == workload.OUTAGE_ADAPTERS
    for settings in adapters.values():
        assert settings.keys() <= {"http", "reference", "idempotency", "lookup"}


def test_an_outage_is_counted_for_each_adapter():
    orders = workload.for_outage("o", 2)
    said = {
        "o-opaque-1": Claim.UNKNOWN,
        "o-keyed-1": Claim.NOT_DONE,
        "o-queryable-0": Claim.UNFINISHED,
    }
    claims = [said.get(order["order"], Claim.DONE) for order in orders]
    calls = [Call("opaque", 90, 103), Call("opaque", 104, 107), Call("keyed", 80, 81)]
    with failing_destination() as to:
        for name in ("o-opaque-0", "o-opaque-0", "o-keyed-0", "o-keyed-1"):
            to.ledger.commit("/opaque", name, {"order": name})
        found = outage.count(orders, claims, calls, to, end=100)
    assert {name: [each[name] for each in found.values()] for name in found["opaque"]} == {
        "done": [1, 1, 1, 2],
        "need_a_person": [1, 1, 0, 0],
        "unfinished": [0, 0, 1, 0],
        "duplicated": [1, 0, 0, 0],
        "missing": [1, 0, 2, 2],
        "false_claims": [0, 1, 1, 2],
        "calls": [1, 1, 0, 0],
        "received": [0, 0, 0, 0],
        "drained_after": [7, 0, None, 0],
    }


def test_some_writes_take_effect_during_an_outage_of_503s():
    with failing_destination() as to:
        to.fail(Outage.UNAVAILABLE, 600)
        with closing(HTTPConnection("127.0.0.1", to.address.port)) as conn:
            for n in range(30):
                conn.request("POST", "/opaque", f'{{"order": "{n}"}}', {"Idempotency-Key": "k"})
                with conn.getresponse() as reply:
                    assert (reply.status, json.load(reply)) == (503, {"error": "unavailable"})
        assert 0 < to.ledger.committed < 30
        assert to.received == {"opaque": 30}


@pytest.mark.parametrize(
    ("kind", "error"), [(Outage.HANGS, TimeoutError), (Outage.REFUSED, ConnectionRefusedError)]
)
def test_the_destination_gives_no_answer_during_an_outage(kind, error):
    def look_up(port):
        with closing(HTTPConnection("127.0.0.1", port, timeout=0.2)) as conn:
            conn.request("GET", "/queryable?key=k")
            conn.getresponse()

    with failing_destination() as to:
        to.fail(kind, 600)
        with pytest.raises(error):
            look_up(to.address.port)
        with pytest.raises(ConnectionRefusedError):
            look_up(to.address.second_port)


def test_serve_is_driven_through_a_short_outage(tmp_path):
    engine = engines.ENGINES["counterfoil-sqlite"]
    found = outage.measure(engine, tmp_path, [Outage.REFUSED], steps=2, seconds=5)
    for figures in found[Outage.REFUSED].values():
        assert (figures["done"], figures["missing"], figures["duplicated"]) == (2, 0, 0)
        assert figures["drained_after"] > 0
    page = report.page_for(
        {"outage": {"counterfoil-sqlite": {**machine.now(), "figures": [found]}}},
        "<!-- outage -->\n<!-- end -->",
    )
    assert "| refusals | done | 8 |" in page


def test_copies_of_ended_runs_make_a_store_with_dead_letters(tmp_path):
    stores.fill(url := f"sqlite:///{tmp_path}/ended.db", 100)
    bench = Bench(tmp_path, url)
    with closing(bench.engine.store):
        bench.time = time.time()
        assert (bench.count("dead=true"), bench.count("state=resolved")) == (20, 80)


def test_copies_of_waiting_runs_behave_as_real_ones(tmp_path):
    stores.fill(url := f"sqlite:///{tmp_path}/waiting.db", 6, WaitingSpecimens)
    bench = Bench(tmp_path, url)
    with closing(bench.engine.store):
        bench.time = time.time()
        assert verify(bench.engine).differences == []
        assert bench.count("state=pending") == 6
        signal(bench, run="order-0000005")
        bench.wait(1)
        assert states(bench, "order-0000003") == {"place": "pending"}
        assert states(bench, "order-0000006") == {"place": "ready"}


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
