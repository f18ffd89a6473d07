"""A workflow that sends sensitive values every way there is, and a destination that echoes them."""

import base64
import json
import random
import string
from functools import cached_property
from urllib.parse import quote

from tests.support.definitions import adapter, document, lookup, progress
from tests.support.destination import hang_up, reply
from tests.support.guards import Delivery, external

MARKS = ["card.number", "people.name", "pin", "mail"]
SCHEMA = {
    "type": "object",
    "required": ["order"],
    "properties": {
        "card": {"$ref": "#/$defs/card"},
        "people": {"type": "array", "items": {"properties": {"name": {}, "seat": {}}}},
        "pin": {"type": "integer"},
        "mail": {"type": "string"},
    },
    "$defs": {"card": {"properties": {"number": {"pattern": "^[0-9]+$"}, "brand": {}}}},
}
# The steps of a run once `Planted.play` has ended, with their states.
STATES = {
    "whole": "resolved", "derived": "rejected", "form": "unknown",
    "named": "compensation_incomplete",
    "named.withdraw-1": "rejected", "after": "rejected", "queued": "accepted", "mail": "rejected",
    "program": "rejected", "job": "rejected", "kept": "resolved", "made": "resolved",
    "unbuilt": "retryable", "ruled": "policy_blocked",
}  # fmt: skip


def definitions(marks=MARKS, mail_port=1, schema=SCHEMA):
    once = {"retry": {"attempts": 1}}
    form = {
        "url": "{{ env('URL') }}/form",
        "query": {"n": "{{ input.people[0].name | reverse }}", "order": "{{ input.order }}"},
        "headers": {"X-Card": "{{ input.card.number | b64encode }}", "X-Key": "{{ key }}"},
        "form": {"pin": "{{ input.pin }}", "brand": "{{ input.card.brand }}"},
    }
    by_path = {"url": "{{ env('URL') }}/find/{{ input.mail }}", "query": {"key": "{{ key }}"}}
    mail = {
        "host": "127.0.0.1",
        "port": mail_port,
        "tls": "none",
        "from": "shop@example.com",
        "to": "{{ input.mail }}",
        "subject": "For {{ input.people[1].name }}",
        "text": "Order {{ input.order }}",
        "html": "<p>{{ input.card.number }}</p>",
    }
    program = {
        "run": ["sh", "-c", 'echo "bad $1 $PIN" >&2; cat; exit 2', "sh", "n={{ input.mail }}"],
        "environment": {"PIN": "{{ input.pin }}"},
        "json": "{{ input.people }}",
        "exit_codes": {"rejected": [2]},
    }
    computed = {"url": "{{ env('URL') }}/made", "body": "{{ input.mail }}"}
    adapters = {
        "whole": adapter("whole", result="{{ reply.json }}"),
        "refuse": adapter("refuse"),
        "form": adapter("form", lookup=lookup(http=by_path), **once) | {"http": form},
        "named": adapter("named"),
        "queued": adapter("named", progress=progress("named")),
        "mail": {"effect": "a mail", "smtp": mail},
        "program": {"effect": "a job", "command": program, "reference": "{{ reply.json.id }}"},
        "job": external(),
        "kept": {"effect": "a request", "record": {}},
        "made": {"effect": "a file", "mode": "compute", "http": computed},
        "ruled": adapter("ruled"),
    }
    derived = {
        "order": "{{ input.order }}",
        "card": "{{ input.card }}",
        "tail": "{{ input.card.number[-8:] }}",
        "code": "{{ input.mail | b64encode }}",
        "names": "{{ input.people | map(attribute='name') | join('+') | upper }}",
        "pin": "{{ input.get('pin') + 1 }}",
    }
    undo = {"adapter": "refuse", "input": {"of": "{{ reference }}", "pin": "{{ input.pin }}"}}
    echoed = {"echo": "{{ steps.whole.result.said }}", "of": "{{ steps.named.reference }}"}
    steps = {name: {"adapter": name, "needs": []} for name in adapters if name != "refuse"}
    steps["named"]["withdraw"] = undo
    steps["derived"] = {"adapter": "refuse", "needs": [], "input": derived, "revisable": [*derived]}
    steps["after"] = {"adapter": "refuse", "needs": ["whole", "named"], "input": echoed}
    unbuilt = {"x": "{{ input.card[input.people[0].name | reverse] }}"}
    steps["unbuilt"] = {"adapter": "refuse", "needs": [], "input": unbuilt}
    workflow = {
        "outcome": "Order {{ input.order }} on card {{ input.card.number[-8:] }}",
        "input": schema,
        **({"sensitive": marks} if marks else {}),
    }
    rule = {"adapter": "ruled", "when": "{{ input.card[input.mail] }}", "then": "deny"}
    return document(adapters, steps, workflow, {"odd": rule})


class Planted:
    def __init__(self, seed):
        chance = random.Random(seed)

        def drawn(alphabet, length):
            return "".join(chance.choices(alphabet, k=length))

        self.number, self.pin = drawn("123456789", 16), int(drawn("123456789", 11))
        self.names = [drawn(string.ascii_lowercase, 11).title() for _ in range(2)]
        self.user = drawn(string.ascii_lowercase, 12)
        self.mail = f"{self.user}@example.org"
        self.input = {
            "order": "order-4711",
            "card": {"number": self.number, "brand": "visa"},
            "people": [{"name": name, "seat": "window"} for name in self.names],
            "pin": self.pin,
            "mail": self.mail,
        }

    @cached_property
    def traces(self):
        """Every eight-character substring of each value, in each encoding that the tests use."""
        plain = [self.number, str(self.pin), self.user, *self.names]
        spelled = [
            spelling
            for value in plain
            for spelling in (value, value[::-1], _base64(value), value.encode().hex())
        ]
        return {s[at : at + 8].lower() for s in spelled for at in range(len(s) - 7)}

    def found_in(self, text):
        text = text.lower()
        return [trace for trace in self.traces if trace in text]

    def play(self, bench, destination, mail_server, run="r"):
        def echo(request):
            heard = f"{request.target} {request.headers.get('X-Card')} {request.body.decode()}"
            respelt = (self.names[0].upper(), self.number.encode().hex(), _base64(self.user))
            return f"card_declined for {' '.join(respelt)} {heard}"

        destination.on(
            "POST /whole", lambda r: reply(201, {"id": "ch_1", "said": echo(r), **r.json})
        )
        destination.on("POST /refuse", lambda r: reply(422, {"error": echo(r)}))
        destination.on("POST /form", lambda r: reply(500, echo(r).encode()))
        destination.on(f"GET /find/{quote(self.mail)}", lambda r: reply(500, echo(r)), hang_up)
        destination.on("POST /named", reply(201, {"id": f"acct-{self.user}"}))
        destination.on(f"GET /named/acct-{self.user}", reply(200, {"status": "open"}))
        destination.on("POST /made", lambda r: reply(200, r.body))
        mail_server.on(self.mail, f"550 No mailbox {self.mail}")
        bench.start("w", run, self.input, who="initiator")
        bench.work(5)
        self.job = Delivery(bench, "job:operator", run, step="job")
        self.job.report("rejected", reason=json.dumps(self.job.answer["call"]["input"]))
        [reference] = bench.step(f"{run}/named")["references"]
        bench.act("withdraw", f"{run}/named", reference=reference, reason="A mistake.")
        bench.work(40)


def _base64(text):
    return base64.b64encode(text.encode()).decode()
