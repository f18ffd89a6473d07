"""Writes the figures of docs/reference/performance.md, and its chart, from the results.

    python -m benchmarks.report [RESULTS]

On that page, whatever stands between `<!-- NAME -->` and `<!-- end -->` is replaced.
"""

import json
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks import chart
from benchmarks.engines import ENGINES
from benchmarks.outage import LIMIT, SECONDS, STEPS
from benchmarks.processes import ROOT

RESULTS = Path(__file__).with_name("results.json")
PAGE, CHART = ROOT / "docs/reference/performance.md", ROOT / "docs/images/performance.svg"
Part = dict[str, Any]  # By engine: the conditions, and the figures of each round or size.

_BLOCK = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_BUSY = 20  # Per cent of the cores, in use before a part began.
_SLOW_CEILING = 1000  # 200 calls at once, of 200 ms each.
_DAY = 24 * 3600
_POSTGRESQL = "counterfoil-postgresql"
_OUTAGE_COUNTS = {
    "done": "done",
    "need_a_person": "need a person",
    "duplicated": "duplicated",
    "missing": "no effect",
    "calls": "calls in the outage",
}
# Each figure's label, the figure of DBOS that it is compared with, and its decimal places.
_SINGLY = {
    "rate": ("starts a second", "rate", 0),
    "guarded": ("guarded calls a second", "rate", 0),
    "in_a_row": ("ms that a lone guard adds, one after another", "latency", 1),
    "latency": ("ms that a lone guard adds, after a pause", "latency", 1),
}
_SETTLED = {
    "payouts": "payouts",
    "in_doubt": "in doubt",
    "one_effect": "paid once",
    "no_effect": "not paid",
    "duplicated": "paid twice",
    "unresolved": "unresolved",
    "seconds": "seconds to settle",
}


def speed(part: Part) -> Iterator[str]:
    rows = []
    for label, rounds in _by_label(part):
        rates, latencies = ([each[name] for each in rounds] for name in ("rate", "latency"))
        rows.append([label, *_spread(rates), *_spread(latencies, 1)])
    yield _table(["engine", "orders a second", "range", "idle latency, ms", "range"], rows)
    yield _stored_state(part, "{count:,} orders, median of {rounds}")


def faults(part: Part) -> Iterator[str]:
    counted = ("duplicated", "false_claims", "abandoned", "unknown")
    rows = [
        [label, policy, *(f"{median(each[policy][n] for each in rounds):g}" for n in counted)]
        for label, rounds in _by_label(part)
        for policy in rounds[0]
    ]
    heads = ["engine", "a failure is", "duplicated", "false claims", "abandoned", "left `unknown`"]
    yield _table(heads, rows, words=2)
    ours = [
        each["left to the contract"]
        for name in part.keys() & {"counterfoil-sqlite", _POSTGRESQL}
        for each in part[name]["figures"]
    ]
    yield (
        f"Over all its {len(ours)} trials, Counterfoil made {sum(n['duplicated'] for n in ours)} "
        f"duplicates and {sum(n['false_claims'] for n in ours)} false claims."
    )
    yield _stored_state(part, "{troubled:,} orders, median of {rounds} seeds")


def outage(part: Part) -> Iterator[str]:
    measured = {label: rounds[0] for label, rounds in _by_label(part)}
    names = [*_OUTAGE_COUNTS.values(), "seconds to drain"]
    rows = []
    for kind in dict.fromkeys(kind for kinds in measured.values() for kind in kinds):
        columns = [
            _outage_totals(kinds[kind].values()) if kind in kinds else [""] * len(names)
            for kinds in measured.values()
        ]
        rows += [[kind, *cells] for cells in zip(names, *columns, strict=True)]
    yield _table(["outage", "orders", *measured], rows, words=2)
    if ours := part.get("counterfoil-sqlite"):
        rows = [
            [kind, adapter, *_outage_totals([figures])]
            for kind, adapters in ours["figures"][0].items()
            for adapter, figures in adapters.items()
        ]
        yield _table(["Counterfoil, SQLite", "adapter", *names], rows, words=2)
    yield _stored_state(part, f"{STEPS} orders for each adapter, one outage of {SECONDS:g} s")


def singly(part: Part) -> Iterator[str]:
    """Compare Counterfoil with DBOS on the same kind of store."""
    rows = []
    for store in ("sqlite", "postgresql"):
        if not all(f"{engine}-{store}" in part for engine in ("counterfoil", "dbos")):
            continue
        ours, theirs = (part[f"{engine}-{store}"]["figures"] for engine in ("counterfoil", "dbos"))
        for name, (label, compared, places) in _SINGLY.items():
            own, other = [each[name] for each in ours], [each[compared] for each in theirs]
            figures = ("{} ({})".format(*_spread(each, places)) for each in (own, other))
            ratio = f"{median(own) / median(other):.2f}"
            rows.append([ENGINES[f"dbos-{store}"].label.split()[-1], label, *figures, ratio])
    yield _table(["store", "figure", "Counterfoil", "DBOS", "ratio"], rows, words=2)
    yield _stored_state(part, "{count:,} orders, median and range of {rounds}")


def slow(part: Part) -> Iterator[str]:
    rates = {label: [each["rate"] for each in rounds] for label, rounds in _by_label(part)}
    rows = [[n, *_spread(each), f"{median(each) / _SLOW_CEILING:.0%}"] for n, each in rates.items()]
    yield _table(["engine", "orders a second", "range", "of the ceiling"], rows)
    yield _stored_state(part, "{count:,} orders, median of {rounds}")


def scale(part: Part) -> Iterator[str]:
    for label, sizes in _by_label(part):
        columns = [_at_one_size(each, sizes[0]) for each in sizes]
        names = columns[-1] | columns[0]
        rows = [[name, *(column.get(name, "") for column in columns)] for name in names]
        yield _table([label, *(f"{n['steps']:,}" if n["steps"] else "empty" for n in sizes)], rows)
    yield _stored_state(part, "{count:,} orders for a rate, median of {rounds}")


def capacity(part: Part) -> Iterator[str]:
    if _POSTGRESQL not in part:
        yield "Not measured on PostgreSQL."
        return
    largest = part[_POSTGRESQL]["figures"][-1]
    spent, log = largest["server"]["microseconds"] / 1e3, largest["server"]["log"] / 1e3
    stored = largest["bytes"] / 1e3
    rows = [
        ["processor", f"{spent:.2f} ms", f"{spent:.2f} cores"],
        ["write-ahead log", f"{log:.1f} kB", f"{log:.1f} MB a second"],
        ["storage", f"{stored:.1f} kB", f"{stored * _DAY / 1e3:,.0f} GB a day"],
    ]
    measured = f"a step, measured with {largest['steps']:,} stored"
    yield _table(["the server's", measured, "so each 1,000 steps a second take"], rows)


def workflows(part: Part) -> Iterator[str]:
    measured = [(label, rounds[0]) for label, rounds in _by_label(part)]
    rows = [
        [
            label,
            *(f"{each[n]:,.0f}" for n in ("items", "milliseconds_to_close", "view_milliseconds")),
            f"{each['view_bytes'] / 1e3:,.1f}",
        ]
        for label, figures in measured
        for each in figures["lists"]
    ]
    yield _table(["engine", "items", "to close, ms", "its view, ms", "compressed, kB"], rows)
    rows = [
        [
            label,
            f"{each['runs']:,}",
            f"{median(each['rate']):,.0f}",
            *(f"{each[name]:,.1f}" for name in ("latency", "worklist", "summary")),
        ]
        for label, figures in measured
        for each in figures["waiting"]
    ]
    times = ["idle latency, ms", "worklist, ms", "summary, ms"]
    yield _table(["engine", "waiting runs", "orders a second", *times], rows)
    yield _stored_state(part, "{count:,} orders for a rate, median of {rounds}")


def reconcile(part: Part) -> Iterator[str]:
    measured = [(label, rounds[0]) for label, rounds in _by_label(part)]
    rows = [
        [label, *(f"{figures['settled'][name]:,.0f}" for name in _SETTLED)]
        for label, figures in measured
    ]
    yield _table(["engine", *_SETTLED.values()], rows)
    rows = [
        [label, f"{each['rows']:,}", f"{each['seconds']:.1f}", f"{each['megabytes']:.0f}"]
        for label, figures in measured
        for each in figures["previews"]
    ]
    yield _table(["engine", "rows", "preview, seconds", "web server's peak, MB"], rows)
    yield _stored_state(part, "One trial")


SECTIONS: dict[str, tuple[str, Callable[[Part], Iterator[str]]]] = {
    "speed": ("speed", speed),
    "faults": ("faults", faults),
    "outage": ("outage", outage),
    "singly": ("singly", singly),
    "slow": ("slow", slow),
    "scale": ("scale", scale),
    "capacity": ("scale", capacity),
    "workflows": ("workflows", workflows),
    "reconcile": ("reconcile", reconcile),
}


def page_for(results: dict[str, Part], page: str) -> str:
    def filled(block: re.Match[str]) -> str:
        name, write = SECTIONS[block[2]]
        paragraphs = write(results[name]) if name in results else ["Not measured."]
        return "\n".join([block[1], *(f"{each}\n" for each in paragraphs), block[3]])

    return _BLOCK.sub(filled, page)


def chart_for(results: dict[str, Part]) -> str:
    durable = {name: each for name, each in results.get("speed", {}).items() if ENGINES[name].store}

    def bars(figure: str, places: int, best: int) -> dict[str, tuple[float, str]]:
        found = {label: median(n[figure] for n in rounds) for label, rounds in _by_label(durable)}
        ranked = sorted(found.items(), key=lambda each: -best * each[1])
        return {label: (value, f"{value:,.{places}f}") for label, value in ranked}

    busy = ", on a busy machine" * _was_busy(durable)
    panels = [
        chart.Panel(f"Orders a second (more is better){busy}", bars("rate", 0, 1)),
        chart.Panel(f"Idle latency in ms (less is better){busy}", bars("latency", 1, -1)),
    ]
    return chart.draw("Counterfoil beside its peers", panels)


def _at_one_size(figures: dict[str, Any], first: dict[str, Any]) -> dict[str, str]:
    rate, rows = median(figures["rate"]), {}
    rows["orders a second"] = f"{rate:,.0f}"
    if not first["steps"]:
        rows["of an empty store's rate"] = f"{rate / median(first['rate']):.0%}"
    rows |= {f"{name}, ms": f"{ms:,.0f}" for name, ms in figures["milliseconds"].items()}
    rows |= {f"{name}, peak MB": f"{mb:.0f}" for name, mb in figures["megabytes"].items()}
    sizes = {"bytes": "bytes for a fault-free step", "lasting": "the same, with vacuuming"}
    return rows | {row: f"{figures[n]:,.0f}" for n, row in sizes.items() if n in figures}


def _outage_totals(adapters: Collection[dict[str, Any]]) -> list[str]:
    counts = [f"{sum(each[name] for each in adapters):,}" for name in _OUTAGE_COUNTS]
    times = [each["drained_after"] for each in adapters]
    return [*counts, f"over {LIMIT:g}" if None in times else f"{max(times):.0f}"]


def _by_label(part: Part) -> list[tuple[str, list[Any]]]:
    return [(each.label, part[name]["figures"]) for name, each in ENGINES.items() if name in part]


def _spread(samples: list[float], places: int = 0) -> tuple[str, str]:
    middle, least, most = (f"{pick(samples):,.{places}f}" for pick in (median, min, max))
    return middle, f"{least} to {most}"


def _stored_state(part: Part, size: str) -> str:
    """Rows that were measured apart, or on a busy machine, say so."""
    said = {f"{size}, on {{date}}: {{machine}}.".format(**each) for each in part.values()}
    notes = sorted(said)
    if len({each["began_at"] for each in part.values()}) > 1:
        notes.append("**These rows come from separate runs.**")
    if _was_busy(part):
        notes.append("**The machine was busy with other work, which distorts times and ratios.**")
    if stolen := max(each.get("stolen", 0) for each in part.values()):
        notes.append(f"The virtual machine's host withheld {stolen}% of its cores' time.")
    return "\n".join(notes)


def _was_busy(part: Part) -> bool:
    return any(each["busy"] > _BUSY for each in part.values())


def _table(heads: list[str], rows: Iterable[list[str]], words: int = 1) -> str:
    rule = "|" + "---|" * words + "--:|" * (len(heads) - words)
    lines = [f"| {' | '.join(cells)} |" for cells in (heads, *rows)]
    return "\n".join([lines[0], rule, *lines[1:]])


def main(file: str | Path = RESULTS) -> None:
    results = json.loads(Path(file).read_text())
    PAGE.write_text(page_for(results, PAGE.read_text(encoding="utf-8")), encoding="utf-8")
    CHART.write_text(chart_for(results), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
