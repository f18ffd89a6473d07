"""`counterfoil demo`, as a process of its own."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections import Counter
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from tests.integration.manual.pages import blocks
from tests.support.calls import action
from tests.support.stack import COMMAND, Stack, until

RUNS = 26


class Demo(Stack):
    """Uses only what the command prints."""

    def __init__(self, root, **environment):
        self.temporary = root / "temporary"
        for folder in (self.temporary, root / "own"):
            folder.mkdir()
        super().__init__(root / "own", TMPDIR=str(self.temporary), **environment)

    def begin(self, *flags):
        self.process = self.spawn("demo", *flags)
        until(lambda: "Ctrl-C" in self.log() or self.process.poll() is not None, "the welcome")
        assert self.process.poll() is None, self.log()
        self.printed = dict(re.findall(r"^  (.+?): +(\S+)$", self.log(), re.MULTILINE))
        self.port = urlsplit(self.printed["API"]).port
        return self

    def token(self, who):
        return self.printed["Admin token"]

    def page(self, path):
        address = urlsplit(self.printed["What really happened"]).netloc
        with contextlib.closing(HTTPConnection(address, timeout=60)) as conn:
            conn.request("GET", path)
            return conn.getresponse().read().decode()

    def held(self, order, kind):
        effects = json.loads(self.page(f"/ledger.json?order={order}"))["orders"].get(order, [])
        return [effect for effect in effects if effect["kind"] == kind]

    def follow_the_guide(self, word):
        """Run the guide's example that has this word, and answer yes to its questions."""
        [script] = [each for each in blocks("docs/start/demo.md", "sh") if word in each]
        done = subprocess.run(
            ["bash", "-ec", f'counterfoil() {{ {COMMAND} "$@" --yes; }}\n{script}'],
            cwd=self.folder,
            env={
                "PATH": os.environ["PATH"],
                "COUNTERFOIL_URL": self.printed["API"].removesuffix("/api/v1"),
                "COUNTERFOIL_TOKEN": self.token("admin"),
                "DESTINATIONS": self.printed["What really happened"].rstrip("/"),
            },
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert done.returncode == 0, done.stdout + done.stderr

    def wait_for_the_courier_to_settle(self):
        """Let `settles_within` pass, and the second that the guide's `date` rounds down."""
        time.sleep(3)

    def closed(self, order):
        until(lambda: self.run(order)["state"] == "closed", f"{order} to close")


@pytest.fixture
def unstarted(tmp_path):
    made = Demo(tmp_path)
    yield made
    made.close()
    print(made.log())


@pytest.fixture
def demo(unstarted):
    return unstarted.begin("--port", "0")


def test_some_steps_recover_by_themselves_and_some_need_a_person(demo):
    demo.wait_for("order-05/deliver", state="rate_limited")
    demo.wait_for("order-02/pay", ending="idempotent_retry")
    for name, writes in (("order-03/hold", 1), ("order-04/hold", 2)):
        attempts = demo.wait_for(name, ending="verified_success")["attempts"]
        kinds = Counter(attempt["kind"] for attempt in attempts)
        assert kinds["lookup"]
        assert kinds["write"] == writes
    polled = demo.wait_for("order-01/notify", ending="verified_success")
    assert "poll" in {attempt["kind"] for attempt in polled["attempts"]}
    for name, state, category in (
        ("order-06/deliver", "unknown", "no_evidence_path"),
        ("order-07/deliver", "unknown", "no_evidence_path"),
        ("order-08/deliver", "rejected", "review_required"),
        ("order-09/pay", "rejected", "review_required"),
        ("order-10/pay", "policy_blocked", "review_required"),
    ):
        demo.wait_for(name, state=state, category=category, dead=True)
    assert len(demo.held("order-06", "booking")) == 1
    assert demo.held("order-07", "booking") == []
    [link] = demo.step("order-06/deliver")["inspect"]
    assert link["url"] == f"{demo.printed['What really happened']}?order=order-06"

    demo.closed("hire-02")
    undone = json.loads(demo.page("/ledger.json"))["orders"]["hire-02"][3:]
    assert [each["kind"] for each in undone] == ["refund", "release", "release"]
    assert demo.step("hire-01/contract")["state"] == "pending"

    demo.wait_for("order-12/deliver", ending="verified_success")
    demo.wait_for_the_courier_to_settle()
    demo.follow_the_guide("reconcile")
    for order, ending in (("order-06", "manual_receipt"), ("order-07", "verified_success")):
        demo.wait_for(f"{order}/deliver", ending=ending)
        assert len(demo.held(order, "booking")) == 1


def test_one_statement_and_one_retry_empty_the_worklist_after_an_outage(unstarted):
    demo = unstarted.begin("--port", "0", "--outage", "40")
    until(lambda: demo.held("batch-5", "booking"), "the courier to come back")
    assert demo.get("/steps?dead=true")["total"] == 40
    assert 15 < len(json.loads(demo.page("/ledger.json"))["orders"]) < 35
    demo.wait_for_the_courier_to_settle()
    demo.follow_the_guide("reconcile")
    assert demo.get("/runs?state=closed")["total"] == 45
    assert [*map(len, json.loads(demo.page("/ledger.json"))["orders"].values())] == [1] * 45


def test_duplicate_risk_attempt_can_be_followed_to_duplicate_repaired(demo):
    name = "order-06/deliver"
    demo.wait_for(name, category="no_evidence_path")
    demo.act("risk_duplicate", name, reason="The parcel must leave today.")
    (second,) = demo.wait_for(name, ending="accepted_uncertainty")["references"]

    (first,) = {each["reference"] for each in demo.held("order-06", "booking")} - {second}
    assert first in demo.page("/?order=order-06")
    demo.act("attach_receipt", name, **demo.receipt(name, reference=first))
    assert {*demo.wait_for(name, state="duplicated")["references"]} == {first, second}

    demo.act("withdraw", name, reference=first, reason="One van is enough.")
    withdrawal = demo.wait_for(f"{name}.withdraw-1", ending="verified_success")
    attempts = [(each["kind"], each["outcome"]) for each in withdrawal["attempts"]]
    assert attempts[0] == ("write", "unclear")
    assert [kind for kind, _ in attempts[1:]] == ["lookup"]

    demo.wait_for(name, ending="duplicate_repaired")
    demo.closed("order-06")
    states = {each["reference"]: each["state"] for each in demo.held("order-06", "booking")}
    assert states == {first: "cancelled", second: "booked"}
    assert len(demo.held("order-06", "cancellation")) == 1


def test_stopped_order_is_refunded_and_its_stock_released(demo):
    demo.wait_for("order-08/deliver", state="rejected")
    demo.act("stop", "order-08/deliver")
    (charge,) = demo.step("order-08/pay")["references"]
    demo.act("withdraw", "order-08/pay", reference=charge, reason="It cannot be delivered.")
    demo.wait_for("order-08/pay", ending="counteracted")
    demo.closed("order-08")
    assert [each["state"] for each in demo.held("order-08", "charge")] == ["refunded"]
    assert [each["state"] for each in demo.held("order-08", "hold")] == ["released"]


def decide(demo, name):
    """As an honest person would: no waiver, and no receipt without looking."""
    step = demo.step(name)
    if step["state"] == "policy_blocked":
        demo.act("approve", name, reason="The amount is right.")
    elif step["state"] == "rejected":
        fixed = {"pay": {"card": "test-card-1"}, "deliver": {"address": "8 Mill Lane, 12345"}}
        demo.act("revise", name, input=fixed[step["name"]])
    elif action(step, "retry")["available"]:
        demo.act("retry", name)
    elif found := demo.held(step["run"], "booking"):
        demo.act("attach_receipt", name, **demo.receipt(name, reference=found[0]["reference"]))
    else:
        demo.act("attach_receipt", name, **demo.receipt(name, "absent"))


def test_worklist_can_be_worked_down_to_nothing_with_each_effect_made_once(demo):
    def all_closed():
        for step in demo.get("/steps?dead=true")["items"]:
            decide(demo, f"{step['run']}/{step['name']}")
        return [run["state"] for run in demo.get("/runs?limit=100")["items"]] == ["closed"] * RUNS

    demo.wait_for("hire-01/pay", ending="verified_success")
    demo.follow_the_guide("signals")
    until(all_closed, "every order to close", seconds=180)
    assert not any(each["count"] for each in demo.get("/summary")["categories"])
    orders = json.loads(demo.page("/ledger.json"))["orders"]
    assert len(orders) == RUNS
    kinds = [each["kind"] for each in orders.pop("hire-01")]
    assert kinds == ["hold", "hold", "charge", "booking", "message"]
    del orders["hire-02"]
    for order, effects in orders.items():
        kinds = sorted(effect["kind"] for effect in effects)
        assert kinds == ["booking", "charge", "hold", "message", "release"]
        steps = demo.get(f"/steps?run={order}")["items"]
        claimed = sorted(reference for step in steps for reference in step["references"])
        assert claimed == sorted(effect["reference"] for effect in effects)
    assert demo.log().endswith("removes its data.\n")


def test_printed_link_signs_in_once(demo):
    path = urlsplit(demo.printed["Sign in (works once)"]).path
    assert demo.request("GET", "/api/v1/summary").status == 401
    cookie = demo.request("GET", path).headers["Set-Cookie"].partition(";")[0]
    assert demo.request("GET", "/api/v1/summary", headers={"Cookie": cookie}).status == 200
    assert demo.request("GET", path).status == 410


def test_ledger_page_shows_what_it_is_given_as_text(demo):
    assert "<b>" not in demo.page("/?order=%3Cb%3E")


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.killpg, signal.SIGHUP)],
    ids=["ctrl-c", "terminate", "terminal-closed"],
)
def test_stopping_leaves_no_process_no_file_and_no_complaint(demo, send, number):
    demo.wait_for("order-02/pay", ending="idempotent_retry")
    assert list(demo.temporary.iterdir())
    send(demo.process.pid, number)
    assert demo.process.wait(60) == 0
    until(lambda: not demo.processes_of(demo.process), "its processes to end")
    assert list(demo.temporary.iterdir()) == []
    if number != signal.SIGHUP:  # gunicorn remarks on that one, to a terminal that is gone.
        later = demo.log().partition("removes its data.\n")[2].splitlines()
        assert [line for line in later if "Stopping. Waiting up to" not in line] == []


def test_ctrl_c_during_start_up_leaves_no_file(unstarted):
    process = unstarted.spawn("demo", "--port", "0")
    until(lambda: list(unstarted.temporary.glob("*/counterfoil.yaml")), "its folder")
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait(60) == 0
    assert list(unstarted.temporary.iterdir()) == []


def test_own_files_settings_and_packages_are_left_alone(unstarted):
    own = unstarted.folder
    for name in ("app/__init__.py", "scheduler/__init__.py", "gunicorn.conf.py"):
        (own / name).parent.mkdir(exist_ok=True)
        (own / name).write_text("raise SystemExit('not yours')")
    unstarted.define("not: definitions")
    unstarted.environment |= {
        "PYTHONPATH": ".",
        "COUNTERFOIL_CONFIG": str(own / "counterfoil.yaml"),
        "COUNTERFOIL_DATABASE": f"sqlite:///{own}/mine.db",
    }
    before = {*own.rglob("*"), own / "log"}
    unstarted.begin("--port", "0").wait_for("order-01/pay", ending="verified_success")
    assert {*own.rglob("*")} == before
    assert (own / "counterfoil.yaml").read_text() == "not: definitions"


def test_usual_port_gives_way_to_a_free_one(unstarted):
    try:
        taken = socket.create_server(("127.0.0.1", 8420))
    except OSError:
        pytest.skip("Another program has the port, and could let go of it at any time.")
    with taken:
        assert unstarted.begin().port != 8420
        assert unstarted.request("GET", "/healthz").status == 200


def test_named_port_that_is_taken_is_refused(unstarted):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = unstarted.cli("demo", "--port", str(port))
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"Cannot listen on 127.0.0.1:{port}")
    assert list(unstarted.temporary.iterdir()) == []


def test_an_outage_opens_the_breaker_and_the_orders_then_go_through_once(unstarted):
    demo = unstarted.begin("--port", "0")

    def switch(method):
        address = urlsplit(demo.printed["What really happened"]).netloc
        with contextlib.closing(HTTPConnection(address, timeout=60)) as conn:
            conn.request(method, "/outages/payments")
            assert conn.getresponse().status == 200

    def is_open():
        return any(each["waiting"] for each in demo.get("/breakers")["items"])

    switch("PUT")
    order = {"item": "tent", "cents": 100, "card": "test-card", "address": "1 Mill Lane, 10115"}
    names = [f"batch-{number}" for number in range(12)]
    for name in names:
        demo.start("order", name, order)
    until(is_open, "the breaker to open")
    switch("DELETE")
    assert demo.api("POST", "/breakers/charge/trials").status == 200
    for name in names:
        demo.closed(name)
        assert len(demo.held(name, "charge")) == 1
