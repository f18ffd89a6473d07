"""What 0.4.0 stored reads as it did, and its waits, queues and doubts go on.

The store has every kind of event that 0.4.0 has, and rows in every table except `workers`. Under
`pages`, the JSON has that release's answers by path, without the sentences that may be reworded.
Calls are claimed but never sent, because their destination is gone.
"""

from contextlib import closing

import pytest

from app.engine.commands.bulk import run_bulks
from app.engine.maintenance.restore import declare_moved
from app.engine.maintenance.verify import verify
from app.web.app import create_app
from tests.support.flows import signal, states
from tests.support.keeping import DAY, HOUR
from tests.support.people import Person
from tests.support.terminal import Terminal

pytestmark = [pytest.mark.both_databases, pytest.mark.parametrize("said", ["0008"], indirect=True)]
# These say what happened. A hold changes only what happens next.
HISTORY = ("state", "ending", "error", "key", "references")


def part_like(before, now):
    """Return `now` without the fields that `before` lacks, at any depth."""
    if isinstance(before, dict) and isinstance(now, dict):
        return {name: part_like(before[name], now[name]) for name in before if name in now}
    if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
        return [part_like(*pair) for pair in zip(before, now, strict=True)]
    return now


def claimed(bench):
    """Claim what is due, and return the attempts by "RUN/STEP"."""
    attempts = {claim.lease.attempt.key: claim.lease.attempt for claim in bench.claim()}
    steps = bench.get("/steps?limit=1000")["items"]
    return {f"{s['run']}/{s['name']}": attempts[s["key"]] for s in steps if s["key"] in attempts}


def test_it_is_held_as_a_copy_and_reads_as_it_did_once_resumed(loaded, said):
    steps = {f"{s['run']}/{s['name']}": s for s in loaded.get("/steps?limit=1000")["items"]}
    for field in HISTORY:
        found = {name: step[field] for name, step in steps.items()}
        assert found == {name: step[field] for name, step in said["steps"].items()}
    assert verify(loaded.engine).differences == []
    assert loaded.claim() == []
    assert signal(loaded, run="order-2").json["code"] == "store_copied"

    declare_moved(loaded.engine, "keeper")
    for path, before in said["pages"].items():
        assert part_like(before, loaded.get(path)) == before, path
    _files_tokens_and_invitations_still_count(loaded, said)


def _files_tokens_and_invitations_still_count(bench, said):
    with closing(Terminal(bench)) as terminal:
        words = ("start", "deliver", "--input", "-", "--id", "january", "--batch", "payroll")
        rows = terminal.json(*words, typed=said["rows"])["items"]
    assert [row["created"] for row in rows] == [False] * 4

    def status(name, *request):
        return bench.api(*request, Authorization=f"Bearer {said['tokens'][name]}").status

    starts = [("POST", "/runs", {"id": name, "workflow": name}) for name in ("deliver", "pay")]
    assert [status("kiosk", *start) for start in starts] == [201, 403]
    app = create_app(bench.engine)
    assert Person(app).sign_in("supervisor", said["password"]).status_code == 303
    invitation = Person(app).send("POST", "/invitation", data={"secret": said["invitation"]})
    assert "<bdi>invited</bdi>" in invitation.text
    assert status("auditor", "GET", "/breakers") == 200
    bench.time += DAY
    assert status("auditor", "GET", "/breakers") == 401


def test_its_waits_queues_and_doubts_go_on(opened, said):
    _queues_go_on(opened)
    _people_settle_doubts(opened)
    _repeats_keep_their_keys_and_requests(opened, said)
    _waits_end(opened)
    assert verify(opened.engine).differences == []


def _queues_go_on(bench):
    while run_bulks(bench.engine) is not None:
        pass
    assert bench.get("/bulk-actions/running")["state"] == "finished"
    bench.wait(5)
    due = claimed(bench)
    assert {name for name in due if name.startswith("bulk-")} == {
        f"bulk-running-{number}/main" for number in range(3)
    }
    assert len([name for name in due if name.startswith("down-")]) == 1  # The breaker's trial.
    assert (due["queued/main"].kind, due["lookup-due/main"].kind) == ("write", "lookup")
    assert not due.keys() & {"paced-2/main", "turn-3/main", "repeat-due/main", "in-flight/main"}


def _people_settle_doubts(bench):
    bench.act("adopt", "kept-reply/main", operation_id="adopt", reason="The file was wrong.")
    step = bench.step("kept-reply/main")
    assert (step["ending"], step["references"]) == ("verified_success", [step["key"]])
    bench.act("retract", "payout-found/main", operation_id="retract", reason="Another payout.")
    assert states(bench, "payout-found") == {"main": "unknown"}
    for number, name in enumerate(("turn-2/main", "order-4/reserve.2")):
        receipt = bench.receipt(name, reference=f"found-{number}")
        bench.act("attach_receipt", name, operation_id=f"receipt-{number}", **receipt)
    bench.wait(1)
    assert claimed(bench).keys() >= {"turn-3/main", "order-4/reserve.2.withdraw-1"}
    assert states(bench, "turn-4") == {"main": "pending"}


def _repeats_keep_their_keys_and_requests(bench, said):
    bench.wait(HOUR)
    bench.wait(60)
    due = claimed(bench)
    for name in ("repeat-due/main", "in-flight/main"):
        first = bench.step(name)["evidence"]["requests"][0]
        assert (due[name].key, due[name].request) == (said["steps"][name]["key"], first["digest"])
    assert "paced-2/main" in due
    never = ("payout-found", "payout-missing", "reversed", "respelt", "rotated", "dropped")
    assert not due.keys() & {f"{run}/main" for run in never}


def _waits_end(bench):
    assert states(bench, "order-1")["follow-up"] == states(bench, "order-2")["pay"] == "pending"
    bench.wait(3 * DAY)
    assert signal(bench, run="order-2").status == 200
    due = claimed(bench)
    assert "order-2/pay" in due
    assert due["order-1/follow-up"].kind == "write"
