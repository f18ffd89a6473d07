"""A store with a little of everything, for tests that try every route."""

from tests.support.definitions import KEYED, adapter, document, lookup
from tests.support.destination import created, hang_up, reply

# The path parameters that name something in it.
NAMES = {
    "run_id": "doubt",
    "name": "book",
    "bulk_id": "bulk",
    "operation_id": "operation",
    "guard_id": "guard",
    "adapter": "book",
    "kind": "adapter",
}
_SCHEMA = {"properties": {"amount": {"multipleOf": 0.01}, "memo": {"maxLength": 50}}}
DEFINITIONS = document(
    {
        "book": adapter(
            "book", **KEYED, lookup=lookup(attempts=0), retry={"attempts": 1}, breaker=False
        ),
        "cancel": adapter("cancel"),
    },
    {"book": {"adapter": "book", "revisable": ["amount"], "withdraw": {"adapter": "cancel"}}},
    {"input": _SCHEMA},
)


def seed(bench, destination):
    bench.define(DEFINITIONS)
    answers = {"done": created(), "rejected": reply(422, {"error": "No."}), "doubt": hang_up}
    for run, answer in answers.items():
        destination.on("POST /book", answer)
        bench.start("w", run, {"amount": 5})
        bench.work(5)
    bench.act("check", "doubt/book", operation_id="operation")
    bench.work(5)
    preview = bench.api("POST", "/bulk-actions?dead=true", {"id": "bulk", "action": "retry"})
    assert preview.status == 201, preview.text
    return bench
