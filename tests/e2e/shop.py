"""One server's definitions for all the browser tests. Each run calls paths of its own."""

import itertools
import json

from tests.support.definitions import KEYED, adapter, lookup
from tests.support.destination import created, hang_up, reply

HOSTILE = "<img src=x onerror=alert(1)><b id=hostile>{{ 7*7 }}</b> \x1b[31m =1+1\r\n../\u202e"
REFUSED = reply(422, {"error": "No such address"})
# The tests share these adapters, and make many of their writes fail on purpose.
_ONCE = {"retry": {"attempts": 1}, "breaker": False}
_numbers = itertools.count(1)


def _adapter(name, **contract):
    url = f"{{{{ env('URL') }}}}/{{{{ input.at }}}}/{name}"
    return adapter(name, http={"url": url}, **{**_ONCE, **contract})


def _undo(limits):
    given = {"at": "{{ input.at }}", "id": "{{ reference }}"}
    return {"adapter": "cancel", "input": given, "limits": limits}


def _workflow(adapter_name, **more):
    book = {
        "adapter": adapter_name,
        "revisable": ["memo", "account"],
        "milestone": "Booked",
        "withdraw": _undo("The fee is kept."),
    }
    return {"outcome": "Book {{ input.memo }}", "steps": {"book": book}, **more}


_ASKED = lookup(attempts=0)
_ASKED["http"]["url"] = "{{ env('URL') }}/{{ input.at }}/book"
_SCHEMA = {
    "type": "object",
    "required": ["at", "memo", "account"],
    "properties": {
        "at": {"type": "string"},
        "memo": {"type": "string", "description": "Printed on the label."},
        "account": {"type": "integer", "minimum": 1},
        "amount": {"type": "number"},
        "parcel": {"type": "object", "properties": {"size": {"enum": ["small", "large"]}}},
    },
}
DEFINITIONS = json.dumps(
    {
        "adapters": {
            "opaque": _adapter("book", if_duplicated="Two vans come."),
            "keyed": _adapter("book", **KEYED),
            "asked": _adapter("book", lookup=_ASKED),
            "guarded": _adapter("book"),
            "pausable": _adapter("book"),
            "linked": _adapter("book", inspect="https://courier.example/find?q={{ key }}"),
            "insistent": _adapter(
                "book", retry={"attempts": 12, "backoff": "100ms", "max_backoff": "100ms"}, **KEYED
            ),
            "pay": _adapter("pay", effect="a charge", result={"memo": "{{ reply.json.memo }}"}),
            "cancel": _adapter("cancel", effect="a cancellation"),
        },
        "workflows": {
            **{
                name: _workflow(name)
                for name in ("opaque", "keyed", "asked", "guarded", "pausable", "insistent")
            },
            "proposed": _workflow("opaque", confirm_within="15m", input=_SCHEMA),
            "linked": {
                "steps": {
                    "pay": {"adapter": "pay"},
                    "book": {"adapter": "linked"},
                    "again": {"adapter": "pay"},
                }
            },
            "order": {
                "outcome": "Order {{ input.memo }}",
                "steps": {
                    "pay": {"adapter": "pay", "withdraw": _undo("Fees are kept.")},
                    "book": _workflow("opaque")["steps"]["book"],
                    "again": {"adapter": "pay"},
                },
            },
        },
        "policy": {"always": {"adapter": "guarded", "when": "{{ true }}", "then": "approval"}},
    }
)


class Shop:
    def __init__(self, stack, destination):
        self.stack, self.destination = stack, destination

    def prepare(self, *answers, memo="a van"):
        """Return a new run's id. Its booking gets these answers in order."""
        run = f"r-{next(_numbers)}"
        self.destination.on(f"POST /{run}/book", *answers or [hang_up])
        charges = [reply(201, {"id": f"{run}-c{n}", "memo": memo}) for n in (1, 2)]
        self.destination.on(f"POST /{run}/pay", *charges)
        self.destination.on(f"POST /{run}/cancel", created(f"{run}-undone"))
        return run

    def stuck(self, workflow, *answers, state="unknown", who="admin", **given):
        """Start a run, and wait until its step `book` has stopped in this state."""
        given = {"memo": "a van", **given}
        run = self.prepare(*answers, memo=given["memo"])
        self.stack.start(workflow, run, {"at": run, **given}, who=who)
        self.stack.wait_for(f"{run}/book", state=state, next_at=None)
        return run

    def sent(self, run, name="book"):
        return self.destination.got(f"POST /{run}/{name}")

    def attach_receipt(self, run, who="second:operator"):
        fields = self.stack.receipt(f"{run}/book", reference=f"{run}-found")
        self.stack.act("attach_receipt", f"{run}/book", who=who, **fields)
