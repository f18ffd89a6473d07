"""Adds up attempts for the metrics, so that many are stored with few statements."""

from bisect import bisect_left

from sqlalchemy import Connection

from app.policy.model.enums import Kind, Outcome
from app.storage.queries import destinations, metrics
from app.storage.queries.destinations import HOUR, Hourly
from app.storage.queries.metrics import Series, Total

_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0)
BUCKETS = (*map(str, _BOUNDS), "+Inf")


class AttemptTotals:
    """Attempts that have not been stored yet, by histogram bucket and by hour."""

    def __init__(self) -> None:
        self._by_bucket: dict[Series, Total] = {}
        self._by_hour: dict[Hourly, Total] = {}

    def add(self, adapter: str, kind: Kind, outcome: Outcome, seconds: float, at: float) -> None:
        series = Series(adapter, kind, outcome, BUCKETS[bisect_left(_BOUNDS, seconds)])
        self._by_bucket[series] = _one_more(self._by_bucket.get(series), seconds)
        if kind is Kind.WRITE:
            hour = Hourly(adapter, int(at // HOUR), outcome)
            self._by_hour[hour] = _one_more(self._by_hour.get(hour), seconds)

    def store(self, conn: Connection) -> None:
        metrics.add_attempts(conn, self._by_bucket)
        destinations.add_calls(conn, self._by_hour)


def _one_more(total: Total | None, seconds: float) -> Total:
    attempts, spent = total or (0, 0.0)
    return Total(attempts + 1, spent + seconds)
