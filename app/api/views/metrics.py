"""Prometheus metrics. All are read from the store, so every server gives the same figures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from flask import Blueprint, Response, request
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.metrics_core import Metric

from app.api.context import actor, authenticate, engine
from app.engine.core.attempt_totals import BUCKETS
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.worker.schedule import next_due
from app.policy.model.enums import Category, Kind, Outcome, Role
from app.policy.model.run import OWN
from app.policy.rules.restore import pauses_all_writes
from app.storage.queries.metrics import Series, Total, attempts, backlog, doubts
from app.storage.runtime import notices, workers

blueprint = Blueprint("metrics", __name__)


@dataclass(frozen=True)
class _Snapshot:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


@blueprint.get("/metrics")
def show() -> Response:
    authenticate()
    actor(Role.VIEWER)
    with engine().read_only() as uow:
        totals = attempts(uow.conn)
        metrics = [*_steps(uow), *_work(uow), *_breakers(uow), *_alerts(uow)]
        metrics += [_attempts(uow, totals), _latency(totals)]
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(encode(_Snapshot(metrics)), content_type=content_type)


def _steps(uow: UnitOfWork) -> Iterator[Metric]:
    groups = backlog(uow.conn)
    sizes = Counter(dict.fromkeys(map(str, Category), 0))
    for group in groups:
        sizes[group.category] += group.size
        sizes[Category.DEADLINE_NEAR] += group.size * group.deadline_near
    steps = GaugeMetricFamily("counterfoil_steps", "Steps on the worklist.", labels=["category"])
    for category, size in sizes.items():
        steps.add_metric([category], size)
    yield steps
    dead = sum(group.size for group in groups if group.dead)
    yield _gauge("dead_letters", "Steps that will not move without a person.", dead)
    in_doubt, since = doubts(uow.conn)
    yield _gauge("doubts", "Steps whose outcome is unknown.", in_doubt)
    yield _gauge("oldest_doubt_seconds", "Age of the oldest doubt.", _age(uow, [since]))


def _work(uow: UnitOfWork) -> Iterator[Metric]:
    alive = workers.alive(uow.conn, uow.now)
    yield _gauge("workers", "Workers that are alive.", alive.workers)
    yield _gauge("schedulers", "Schedulers that are alive.", alive.schedulers)
    due = [next_due(uow, {})]  # What a breaker or a rate holds back is not waiting for a worker.
    yield _gauge("oldest_due_seconds", "How long due work has waited.", _age(uow, due))
    yield _gauge("pauses", "Pauses in force.", len(uow.stored_state.pauses))
    yield _gauge(
        "restore_paused",
        "1 while a restore pauses all writes.",
        pauses_all_writes(uow.global_state),
    )
    yield _gauge("store_copied", "1 while a copied store sends nothing.", uow.global_state.is_copy)


def _breakers(uow: UnitOfWork) -> Iterator[Metric]:
    statuses = uow.traffic.statuses()
    gauges: dict[str, tuple[str, list[float]]] = {
        "open": ("1 while it is open.", [each.since is not None for each in statuses]),
        "open_seconds": ("How long it has been open.", [_age(uow, [s.since]) for s in statuses]),
        "waiting_steps": ("Steps whose write it holds back.", [s.waiting for s in statuses]),
        "needs_person": ("1 if it needs a person.", [each.needs_person for each in statuses]),
    }
    for name, (meaning, figures) in gauges.items():
        metric = GaugeMetricFamily(f"counterfoil_breaker_{name}", meaning, labels=["adapter"])
        for status, figure in zip(statuses, figures, strict=True):
            metric.add_metric([status.adapter], figure)
        yield metric


def _alerts(uow: UnitOfWork) -> Iterator[Metric]:
    own = [name for name in uow.definitions.adapters if name.startswith(OWN)]
    sizes = {(name, dead): 0 for name in own for dead in (False, True)}
    sizes |= {(name, dead): size for name, dead, size in notices.undelivered(uow.conn)}
    meaning = "Alerts and callbacks that had an error, and are not known to have arrived."
    metric = GaugeMetricFamily("counterfoil_undelivered", meaning, labels=["adapter", "dead"])
    for (name, dead), size in sizes.items():
        metric.add_metric([name, "true" if dead else "false"], size)
    yield metric


def _attempts(uow: UnitOfWork, totals: Mapping[Series, Total]) -> Metric:
    # Every series starts at zero, since `increase()` misses the first count of a new series.
    sizes: Counter[tuple[str, ...]] = Counter(
        {(name, Kind.WRITE, each): 0 for name in uow.definitions.adapters for each in Outcome}
    )
    for series, total in totals.items():
        sizes[series.adapter, series.kind, series.outcome] += total.attempts
    labels = ["adapter", "kind", "outcome"]
    metric = CounterMetricFamily("counterfoil_attempts", "Attempts that ended.", labels=labels)
    for names, size in sorted(sizes.items()):
        metric.add_metric(list(map(str, names)), size)
    return metric


def _latency(totals: Mapping[Series, Total]) -> Metric:
    sizes: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    for series, total in totals.items():
        sizes[series.adapter, series.kind][series.bucket] += total.attempts
        seconds[series.adapter, series.kind] += total.seconds
    metric = HistogramMetricFamily(
        "counterfoil_attempt_seconds", "From claim to end.", labels=["adapter", "kind"]
    )
    for names, by_bucket in sorted(sizes.items()):
        within = accumulate(by_bucket[bucket] for bucket in BUCKETS)
        metric.add_metric(names, list(zip(BUCKETS, within, strict=True)), seconds[names])
    return metric


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"counterfoil_{name}", meaning, value)


def _age(uow: UnitOfWork, times: Iterable[float | None]) -> float:
    return max([0.0, *(uow.now - at for at in times if at is not None)])
