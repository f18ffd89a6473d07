"""The soak's destination, which keeps a ledger of its effects, and the adapters that call it."""

import itertools
import threading
import time
from collections import Counter, defaultdict
from enum import StrEnum
from random import Random

from tests.support.definitions import KEYED, lookup, side_by_side
from tests.support.destination import created, reply

TIMEOUT = 2
HANG = TIMEOUT + 0.5
# Far above the half second by which a write can be late, so that it holds on a busy machine too.
_ABSENT_AFTER = 6
_COMMON = {
    "timeout": f"{TIMEOUT}s",
    "retry": {"attempts": 50, "backoff": "200ms", "max_backoff": "2s"},
    "rate_limit": {"holds": "step"},
}
_CONTRACTS = {
    "opaque": _COMMON,
    "keyed": {**_COMMON, **KEYED},
    "queryable": {**_COMMON, "lookup": lookup("queryable", absent_after=f"{_ABSENT_AFTER}s")},
}
ADAPTERS = tuple(_CONTRACTS)
DEFINITIONS = side_by_side(**_CONTRACTS)


class Failure(StrEnum):
    LOST_REQUEST = "lost request"
    LOST_REPLY = "lost reply"
    HANG_BEFORE = "hang before the effect"
    HANG_AFTER = "hang after the effect"
    ERROR_BEFORE = "5xx with no effect"
    ERROR_AFTER = "5xx after the effect"
    RATE_LIMIT = "rate limit"
    REJECTION = "rejection"


_FAILURE_RATE = 0.3
# Later writes of a run succeed, so that the soak ends soon after the last kill.
_FAILING_WRITES = 2


class Service:
    """Answers writes and lookups. The seed decides how each run's first writes fail.

    With `breaks_contract` it ignores keys, hides effects from lookups, makes the effects that it
    rejects, and acknowledges some writes that it drops.
    """

    def __init__(self, destination, seed, breaks_contract=False):
        # By the run that the body names, so that a second effect under another key is seen too.
        self.ledger = defaultdict(list)
        self.writes, self.failures = Counter(), Counter()
        self._seed, self._breaks_contract = seed, breaks_contract
        self._by_key, self._numbers = defaultdict(list), itertools.count(1)
        self._lock = threading.Lock()
        for name in ADAPTERS:
            destination.on(f"POST /{name}", self._write)
        destination.on("GET /queryable", self._look_up)

    def write_count(self):
        with self._lock:
            return self.writes.total()

    def _write(self, request):
        run = request.json["run"]
        with self._lock:
            self.writes[run] += 1
            number = self.writes[run]
            chance = Random(f"{self._seed} {run} {number}")
            fails = number <= _FAILING_WRITES and chance.random() < _FAILURE_RATE
            failure = chance.choice([*Failure]) if fails else None
            # A rejected repeat would rightly leave a keyed step in doubt for good (rule 3).
            if failure is Failure.REJECTION and request.path == "/keyed":
                failure = None
            if failure:
                self.failures[failure] += 1
        match failure:
            case Failure.LOST_REQUEST:
                return None
            case Failure.ERROR_BEFORE:
                return reply(chance.choice((500, 502, 503)))
            case Failure.RATE_LIMIT:
                return reply(429, Retry_After=1)
            case Failure.REJECTION:
                if self._breaks_contract:
                    self._make_effect(request)
                return reply(422, {"error": "Declined."})
            case Failure.HANG_BEFORE:
                time.sleep(HANG)
            case None if self._breaks_contract and chance.random() < 0.1:
                return created("never-made")
        reference = self._make_effect(request)
        match failure:
            case Failure.LOST_REPLY:
                return None
            case Failure.ERROR_AFTER:
                return reply(chance.choice((500, 502, 503)))
            case Failure.HANG_AFTER:
                time.sleep(HANG)
        return created(reference)

    def _make_effect(self, request):
        honours_key = request.path == "/keyed" and not self._breaks_contract
        with self._lock:
            effects = self._by_key[request.headers["Idempotency-Key"]]
            if not (effects and honours_key):
                effects.append(f"effect-{next(self._numbers)}")
                self.ledger[request.json["run"]].append(effects[-1])
            return effects[-1]

    def _look_up(self, request):
        with self._lock:
            found = [] if self._breaks_contract else self._by_key[request.query["key"][0]]
            return reply(200, {"data": [{"id": reference} for reference in found]})
