"""One transaction's view of the circuit breakers and rates, and its changes to them."""

from collections.abc import Callable, Mapping

from sqlalchemy import Connection

from app.policy.model.attempt import Attempt, Observation
from app.policy.model.breaker import CLOSED, Breaker
from app.policy.model.contract import Contract
from app.policy.model.enums import Kind
from app.policy.rules.traffic import breaker, outages, scheduling
from app.storage.backends.statements import Row
from app.storage.runtime import traffic


class Traffic:
    """Reads without a lock until something has to change, so that healthy workers never queue."""

    def __init__(
        self, conn: Connection, contracts: Mapping[str, Contract], now: float, has_breakers: bool
    ) -> None:
        self._conn, self._contracts, self._now = conn, contracts, now
        self._breakers: dict[str, Breaker] | None = None if has_breakers else {}
        self.is_locked = False
        self._changes: list[tuple[str, Callable[[Breaker], Breaker]]] = []
        self._begun: list[Row] = []
        self._ended: list[Row] = []

    def contract(self, adapter: str) -> Contract:
        return self._contracts.get(adapter) or Contract(adapter)

    def breaker(self, adapter: str) -> Breaker:
        """Return the breaker as it was last saved. One that is turned off is always closed."""
        if self._breakers is None:
            self._breakers = traffic.breakers(self._conn)
        found = self._breakers.get(adapter, CLOSED)
        return found if found is CLOSED or self.contract(adapter).has_breaker else CLOSED

    def status(self, adapter: str) -> outages.BreakerStatus:
        """Describe the breaker. Steps are counted only while it is open."""
        current, contract = self.breaker(adapter), self.contract(adapter)
        is_guarded = bool(contract.job_within)
        groups = traffic.waiting(self._conn, adapter, is_guarded) if current.outage else []
        return outages.status(current, contract, groups, self._now)

    def statuses(self) -> list[outages.BreakerStatus]:
        """Describe the breaker of every adapter that has one."""
        names = (name for name, contract in self._contracts.items() if contract.has_breaker)
        return [*map(self.status, sorted(names))]

    def lock(self) -> None:
        """Call this before deciding on a trial or on a call that counts against a rate."""
        if not self.is_locked:
            traffic.lock(self._conn)
            self.is_locked, self._breakers = True, None

    def began(
        self, adapter: str, run: int, event: int, attempt: Attempt, lease_until: float
    ) -> None:
        """Note a call that is about to be sent. `event` is the one that began its attempt."""
        if rate := self.contract(adapter).rate:
            until = scheduling.counted_until(rate, attempt, lease_until)
            self._begun.append((run, event, adapter, until))
        if attempt.in_outage and attempt.kind is Kind.WRITE:
            self.change(adapter, lambda old: breaker.with_trial(old, attempt, lease_until))

    def reported(
        self, adapter: str, run: int, step: str, event: int, attempt: Attempt, seen: Observation
    ) -> None:
        contract = self.contract(adapter)
        if contract.rate:
            self._ended.append(
                (run, event, scheduling.counted_after_end(contract.rate, seen.ended_at))
            )
        if contract.has_breaker and attempt.kind is Kind.WRITE:
            name = f"{run}/{step}"
            self.change(
                adapter, lambda old: breaker.after_write(old, contract, name, attempt, seen)
            )

    def change(self, adapter: str, change: Callable[[Breaker], Breaker]) -> None:
        self._changes.append((adapter, change))

    def save(self) -> list[tuple[str, Breaker, Breaker]]:
        """Store the changes. Return each breaker that changed, as it was and as it is."""
        if self._begun:
            traffic.count_calls(self._conn, self._begun, self._now)
        if self._ended:
            self.lock()  # Another worker may be deleting the same rows, in another order.
            traffic.end_calls(self._conn, self._ended)
        changed = []
        if self._changed_breakers():
            self.lock()
            after = self._changed_breakers()
            changed = [(name, self.breaker(name), new) for name, new in after.items()]
            traffic.set_breakers(self._conn, after)
            self._breakers = {**(self._breakers or {}), **after}
        self._changes, self._begun, self._ended = [], [], []
        return changed

    def _changed_breakers(self) -> dict[str, Breaker]:
        after: dict[str, Breaker] = {}
        for adapter, change in self._changes:
            after[adapter] = change(after.get(adapter) or self.breaker(adapter))
        return {name: new for name, new in after.items() if new != self.breaker(name)}
