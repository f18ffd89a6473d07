"""Builds a seeded backlog with every kind of failure, using the real engine."""

import itertools
import json
from random import Random

from tests.support.definitions import KEYED, adapter, lookup, progress
from tests.support.destination import created, reply

_RETRY = {"attempts": 3, "backoff": "1s"}
_CONTRACTS = {
    "opaque": {"consequence": "high"},
    "keyed": KEYED,
    "asked": {"lookup": lookup("asked", attempts=2)},
    "queued": {"progress": progress("queued")},
    "read": {"mode": "read", "http": {"method": "POST"}},
    "guarded": {},
}
_UNDO = {"adapter": "cancel", "input": {"fate": "{{ input.fate }}"}}
DEFINITIONS = json.dumps(
    {
        "adapters": {
            name: adapter(name, retry=_RETRY, **json.loads(json.dumps(contract)))
            for name, contract in {**_CONTRACTS, "first": KEYED, "cancel": {}}.items()
        },
        "workflows": {
            name: {
                **({"deadline": "8h"} if name == "keyed" else {}),
                "steps": {
                    "first": {"adapter": "first", "release" if n % 2 else "withdraw": _UNDO},
                    "main": {"adapter": name, "revisable": ["memo"]},
                },
            }
            for n, name in enumerate(_CONTRACTS)
        },
        "policy": {"always": {"adapter": "guarded", "when": "{{ true }}", "then": "approval"}},
    }
)
_FATES = {
    "fine": None,
    "lost": reply(503),
    "refused": reply(422, {"error": "Keine Straße 100%"}),
    "nameless": reply(200, {}),
}
_MEMOS = ("Zürich", "50% off", "a_b", 'say "hi"', "plain", 123456789012345678901234567890)


def generate(bench, destination, seed=1):
    """Fill the bench's store. Return the operations that were submitted on a dead letter."""
    chance, numbers, seen = Random(seed), itertools.count(), set()

    def answer(request):
        key = request.headers["Idempotency-Key"]
        if request.path == "/first":
            is_lost = request.json["flaky"] and key not in seen
            seen.add(key)
            return reply(503) if is_lost else created(f"ref-{next(numbers):03}x")
        if request.path == "/queued" and request.json["fate"] == "fine":
            destination.on(f"GET /queued/q{len(seen)}", reply(200, {"status": "refused"}))
            return created(f"q{len(seen)}")
        return _FATES[request.json["fate"]] or created(f"ref-{next(numbers):03}x")

    for name in (*_CONTRACTS, "first", "cancel"):
        destination.on(f"POST /{name}", answer)
    bench.define(DEFINITIONS)
    kinds = list(itertools.product(_CONTRACTS, _FATES)) * 2
    chance.shuffle(kinds)
    for n, (workflow, fate) in enumerate(kinds):
        given = {"fate": fate, "memo": chance.choice(_MEMOS), "flaky": chance.random() < 0.3}
        who = chance.choice(("shop:initiator", "till:initiator"))
        bench.start(workflow, f"Run-{n}", given, who=who, test=chance.random() < 0.2)
        if n % 12 == 11:
            bench.worker_identity = type(bench.worker_identity)(
                f"{chance.choice(('job', 'cron'))} {n}", 30.0, bench.environment
            )
            bench.work(5400)
    revivals = set()
    for _ in range(3):
        revivals.update(_act_on_dead_letters(bench, chance))
        bench.work(1700)
    return revivals | {*_act_on_dead_letters(bench, chance)}


def _act_on_dead_letters(bench, chance):
    for row in chance.sample(bench.get("/steps?dead=true")["items"], 9):
        name, fields = chance.choice(
            [("retry", {})] * 4
            + [("revise", {"input": {"memo": "second-thought"}}), ("stop", {}), ("check", {})]
            + [("waive", {"reason": "Not needed.", "proceed": False})]
        )
        target, who = f"{row['run']}/{row['name']}", chance.choice(("one:admin", "two:admin"))
        if name == "stop":
            bench.try_to(
                "withdraw",
                f"{row['run']}/first",
                who,
                reason="No.",
                reference=_first_reference(bench, row),
            )
        was_dead = bench.step(target)["dead"]
        answer = bench.try_to(name, target, who, **fields)
        if was_dead and answer.status == 202:
            yield answer.json["id"]


def _first_reference(bench, row):
    return bench.step(f"{row['run']}/first")["references"][0]
