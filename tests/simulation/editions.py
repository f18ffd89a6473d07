"""The versions of the definitions that seeds use. None promises more than its destination does."""

import functools
from dataclasses import dataclass
from random import Random

from app.definitions.load import from_document
from tests.support.definitions import lookup, progress
from tests.support.guards import CALLBACK

TIMEOUT, KEY_LIFE, LAG = 10.0, 600.0, 60.0
REFUSAL = "Não aprovada"
DEADLINE, CONFIRM_WITHIN, JOB_WITHIN = 900.0, 300.0, 120.0


@dataclass(frozen=True)
class Service:
    """What a destination really does. Its adapter has the same name."""

    mode: str = "write"
    keyed: bool = False
    lists: bool = False
    clears: bool = False
    queues: bool = False
    limits_adapter: bool = True
    external: bool = False
    calls_back: bool = False
    in_words: bool = False  # It refuses with a 200 and a sentence, and names effects in a header.


FORWARD = {
    "opaque": Service(),
    "keyed": Service(keyed=True),
    "queryable": Service(lists=True, clears=True, limits_adapter=False),
    "finder": Service(lists=True),
    "both": Service(keyed=True, lists=True, clears=True),
    "queued": Service(lists=True, clears=True, queues=True),
    "queued-keyed": Service(keyed=True, queues=True, limits_adapter=False),
    "queued-opaque": Service(queues=True),
    "calling": Service(calls_back=True),
    "calling-both": Service(keyed=True, lists=True, clears=True, calls_back=True),
    "calling-queued": Service(lists=True, clears=True, queues=True, calls_back=True),
    "calling-queued-keyed": Service(keyed=True, queues=True, calls_back=True),
    "job-opaque": Service(external=True, calls_back=True),
    "job-keyed": Service(keyed=True, external=True, limits_adapter=False),
    "job-queryable": Service(lists=True, clears=True, external=True),
    "job-both": Service(keyed=True, lists=True, clears=True, queues=True, external=True),
    "wordy": Service(in_words=True),
    "wordy-both": Service(keyed=True, lists=True, clears=True, in_words=True),
    "read": Service("read"),
    "compute": Service("compute"),
    "record": Service("record"),
}
_UNDONE_BY = ("opaque", "keyed", "queryable", "queued", "job-keyed")
UNDOING = {f"undo-{name}": FORWARD[name] for name in _UNDONE_BY}
UNDOING["undo-keyed"] = Service(keyed=True, calls_back=True)
SERVICES = FORWARD | UNDOING


@dataclass(frozen=True)
class Edition:
    route: str = "v1"  # Changing the route changes the ledger and the request's body.
    holds_for: float | None = KEY_LIFE
    absent_after: float | None = LAG
    lookups: int = 3
    attempts: int = 3
    deleted: tuple[str, ...] = ()
    approval_above: int | None = None
    denied_above: int | None = None
    broken_rule: bool = False
    reversed_workflows: bool = False
    mistake: str | None = None  # One of `MISTAKES`.


EDITIONS = (
    Edition(),
    Edition(attempts=1, lookups=0),
    Edition(holds_for=None, absent_after=None),
    Edition(holds_for=KEY_LIFE / 4, absent_after=LAG * 2, reversed_workflows=True),
    Edition(route="v2"),
    Edition(deleted=("keyed", "queued", "finder", "undo-queryable")),
    Edition(approval_above=30),
    Edition(approval_above=20, denied_above=80),
    Edition(broken_rule=True),
)

# Each of these leaves steps stuck, but none makes the definitions promise too much.
MISTAKES = ("reference", "rejected", "lookup URL", "no lookup", "input")
MISTAKEN = tuple(Edition(mistake=mistake) for mistake in MISTAKES)


def _workflow(chance, first):
    names = [first, *chance.choices([*FORWARD, "opaque", "both"], k=chance.choice((0, 0, 1, 1, 2)))]
    chance.shuffle(names)
    steps = {}
    for index, adapter in enumerate(names):
        step = {"adapter": adapter, "revisable": ["amount"]}
        if index == 2 and chance.random() < 0.4:
            step["needs"] = ["s0"]
        elif index and chance.random() < 0.6:
            after = f"{{{{ steps.s{index - 1}.reference }}}}"
            step["input"] = {"amount": "{{ input.amount }}", "after": after}
        undoings = (["withdraw"],) * 4 + (["release"], ["release"], ["withdraw", "release"], [])
        for undoing in chance.choice(undoings) if FORWARD[adapter].mode == "write" else ():
            given = {"amount": "{{ input.amount }}", "target": "{{ reference }}"}
            step[undoing] = {"adapter": chance.choice([*UNDOING]), "input": given}
        steps[f"s{index}"] = step
    times = {"deadline": f"{DEADLINE:.0f}s"} if chance.random() < 0.3 else {}
    times |= {"confirm_within": f"{CONFIRM_WITHIN:.0f}s"} if chance.random() < 0.15 else {}
    return {**times, "steps": steps}


_AGAIN = ("job-queryable", "calling", "calling-both")
WORKFLOWS = {
    f"w{index}": _workflow(Random(index), first)
    for index, first in enumerate([*FORWARD, "opaque", "keyed", "queryable", "both", *_AGAIN] * 4)
}


def workflows_of(edition):
    """Return an edition's workflows. In a reversed one, each name has other steps than before."""
    shapes = [*WORKFLOWS.values()][:: -1 if edition.reversed_workflows else 1]
    return {
        name: _mistyped(shape) if edition.mistake == "input" else shape
        for name, shape in zip(WORKFLOWS, shapes, strict=True)
        if not {*adapters_of(shape)} & {*edition.deleted}
    }


def _mistyped(workflow):
    """Give the first step an input that its destination refuses."""
    first = {**workflow["steps"]["s0"], "input": {"amount": "{{ input.amount }}", "typo": True}}
    return {**workflow, "steps": {**workflow["steps"], "s0": first}}


def adapters_of(workflow):
    for step in workflow["steps"].values():
        yield step["adapter"]
        yield from (step[undo]["adapter"] for undo in ("withdraw", "release") if undo in step)


def adapter_of(name, service, edition):
    if service.mode == "record":
        return {"record": {}}
    url = f"{{{{ env('URL') }}}}/{edition.route}/{name}"
    secret = {"Authorization": "{{ secret('TOKEN') }}"}
    body = {"input": "{{ input }}", "route": edition.route}
    made = {
        "mode": service.mode,
        "http": {
            "method": "POST",
            "url": url,
            "headers": {**secret, "Key": "{{ key }}"},
            "json": body,
        },
        "timeout": f"{TIMEOUT:.0f}s",
        # This test is as broad as people write it, so it also matches a gateway's errors.
        "rejected": "{{ reply.status == 422 or reply.status >= 500 and reply.status != 503 }}",
        "retryable": "{{ reply.status == 503 and reply.json.error == 'Busy' }}",
        "reason": "{{ reply.json.error }}",
        "result": {"amount": "{{ reply.json.amount }}"},
        "rate_limit": {"holds": "adapter" if service.limits_adapter else "step"},
        "retry": {"attempts": edition.attempts, "backoff": "4s"},
    }
    if service.mode != "compute":
        made["reference"] = "{{ reply.json.id }}"
    if service.in_words:
        made["rejected"] = f"{{{{ '{REFUSAL}' in reply.text or reply.json.ok == false }}}}"
        made["reference"] = "{{ reply.headers['Request-Id'] }}"
    if service.keyed and edition.holds_for:
        replayed = "{{ reply.headers.get('Replayed') == 'true' }}"
        made["idempotency"] = {"holds_for": f"{edition.holds_for:.0f}s", "replayed": replayed}
    if service.lists:
        clears = service.clears and edition.absent_after
        made["lookup"] = lookup(
            http={"url": url, "headers": secret, "query": {"key": "{{ key }}"}},
            complete="{{ not reply.json.more }}",
            absent_after=f"{edition.absent_after:.0f}s" if clears else None,
            attempts=edition.lookups,
        )
    if service.queues:
        made["progress"] = progress(http={"url": url + "/{{ reference }}", "headers": secret})
    if service.calls_back:
        made["callback"] = {**CALLBACK, "reversed": "{{ body.type == 'returned' }}"}
    made = _with_mistake(made, edition.mistake)
    return _as_external(made) if service.external else made


def _with_mistake(made, mistake):
    if mistake == "reference" and "reference" in made:
        made["reference"] = "{{ reply.json.identifier }}"
    elif mistake == "rejected" and "reply.status" in made["rejected"]:
        made["rejected"] = "{{ reply.status == 400 }}"
    elif mistake == "lookup URL" and "lookup" in made:
        made["lookup"]["http"]["url"] += "/search"
    elif mistake == "no lookup":
        made.pop("lookup", None)
    return made


def _as_external(made):
    unread = ("http", "rejected", "retryable", "reason", "result", "reference")
    made.get("idempotency", {}).pop("replayed", None)
    kept = {name: value for name, value in made.items() if name not in unread}
    return {**kept, "external": {"expected_within": f"{JOB_WITHIN:.0f}s"}}


def _rules(adapter, edition):
    tests = {
        "approval": edition.approval_above and f"input.amount > {edition.approval_above}",
        "deny": edition.denied_above and f"input.amount > {edition.denied_above}",
    }
    if edition.broken_rule:
        tests["approval"] = "input.amuont > 0"
    return {
        f"{then}-{adapter}": {"adapter": adapter, "when": f"{{{{ {test} }}}}", "then": then}
        for then, test in tests.items()
        if test
    }


@functools.cache
def definitions_of(edition):
    names = [name for name in SERVICES if name not in edition.deleted]
    return from_document(
        {
            "adapters": {name: adapter_of(name, SERVICES[name], edition) for name in names},
            "workflows": workflows_of(edition),
            "policy": {n: rule for name in names for n, rule in _rules(name, edition).items()},
        }
    )
