"""The adapters and workflows of the seeds with outages."""

import functools

from app.definitions.load import from_document
from tests.simulation.editions import DEADLINE, EDITIONS, SERVICES, adapter_of

OF_WORKERS = ("opaque", "keyed", "queryable", "both", "finder", "read")
OF_JOBS = ("job-opaque", "job-keyed", "job-queryable")
ATTEMPTS = EDITIONS[0].attempts
# Each is a concurrency, and a rate as calls and seconds.
LIMITS = ((1, None), (3, None), (8, None), (8, (2, 1)), (3, (10, 60)))


def _workflows(first, second):
    alone = {"steps": {"s0": {"adapter": first}}}
    both = {"steps": {"s0": {"adapter": first}, "s1": {"adapter": second}}}
    return {
        first: alone,
        f"{first}-urgent": {**alone, "deadline": f"{DEADLINE:.0f}s"},
        f"{first}-first": both,
    }


_NAMES = (*OF_WORKERS, *OF_JOBS)
# The adapter that shares a seed with each one, in seeds that have two.
PARTNERS = dict(zip(_NAMES, (*_NAMES[3:], *_NAMES[:3]), strict=True))
WORKFLOWS = {name: shape for pair in PARTNERS.items() for name, shape in _workflows(*pair).items()}


def _use_tokens(adapter):
    grant = {"token_url": "{{ env('URL') }}/token", "client_id": "shop"}
    adapter["auth"] = {"oauth2": {**grant, "client_secret": "{{ secret('TOKEN') }}"}}
    for call in filter(None, (adapter, adapter.get("lookup"))):
        del call["http"]["headers"]["Authorization"]


@functools.cache
def definitions_with(concurrency, rate, has_tokens):
    adapters = {name: adapter_of(name, SERVICES[name], EDITIONS[0]) for name in _NAMES}
    for name in OF_JOBS:
        adapters[name]["breaker"] = True
    for name in OF_WORKERS:
        adapters[name]["concurrency"] = concurrency
        if has_tokens:
            _use_tokens(adapters[name])
        if rate:
            adapters[name]["rate"] = f"{rate[0]}/{'s' if rate[1] == 1 else 'm'}"
    return from_document({"adapters": adapters, "workflows": WORKFLOWS})
