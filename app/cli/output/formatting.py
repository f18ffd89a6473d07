"""Lays out the API's responses for a terminal.

Every sentence about a step comes from the server.
"""

from collections.abc import Iterable
from typing import Any

from app import values
from app.cli.output.causes import causes
from app.cli.output.printing import clipped, line, moment, pairs, section, table
from app.policy.model.plan import SIGNAL
from app.values import Json

_BAR = 40
_COUNTS = {
    "categories": "CATEGORY",
    "directions": "DIRECTION",
    "event_families": "LATEST EVENT FAMILY",
    "reason_families": "REASON FAMILY",
    "top_reasons": "TOP REASONS",
    "actor_families": "ACTOR FAMILY",
    "top_actors": "TOP ACTORS",
    "dispatch_families": "DISPATCH FAMILY",
    "top_dispatches": "TOP DISPATCHES",
}


def runs(page: Json) -> None:
    rows = (
        (
            each["id"],
            each["workflow"],
            each["state"],
            each["plain"]["heading"],
            moment(each["started_at"]),
            " ".join(label for label in ("test", "handled") if each[label]),
            clipped(each["outcome"]),
        )
        for each in page["items"]
    )
    paginated(
        page, "runs", ("RUN", "WORKFLOW", "STATE", "STATUS", "STARTED", "LABELS", "OUTCOME"), rows
    )


def run(view: Json) -> None:
    line(f"{view['id']}: {view['outcome']}")
    line(f"{view['plain']['heading']}. {view['plain']['text']}")
    section()
    names = ("workflow", "state", "revision", "initiator", "batch", "test", "handled_by")
    times = {name: moment(view[name]) for name in ("started_at", "confirm_by", "deadline")}
    pairs({**{name: view[name] for name in names}, **times, "input": _payload(view, "input")})
    section()
    rows = ((s["name"], s.get("ending") or s.get("state"), s["text"]) for s in view["steps"])
    table(("STEP", "STATE", "WHAT IS KNOWN"), rows)
    section(
        "Still held", (f"{h['step']}: {', '.join(h['references'])}" for h in view.get("held", ()))
    )
    section("Keeps it open", (f"{k['step']}: {k['text']}" for k in view.get("keeps_open", ())))
    _actions(view["actions"])


def steps(page: Json) -> None:
    rows = (
        (
            f"{row['run']}/{row['name']}",
            row["ending"] or row["state"],
            row["attempt_count"],
            "safe" if row["retryable"] else f"no: {row['retry_reason']}" if row["category"] else "",
            f"dead since {moment(row['dead_since'])}" if row["dead"] else _next(row),
            clipped(row["reason"] or row["error"] or ""),
        )
        for row in page["items"]
    )
    paginated(page, "steps", ("STEP", "STATE", "WRITES", "RETRY", "NEXT", "REASON"), rows)
    narrowed_search(page)


def narrowed_search(page: Json) -> None:
    """Say so if a list of steps did not look everywhere for its `query`."""
    if note := page.get("search", {}).get("note"):
        line(f"{note} --contains searches everywhere.", aside=True)


def _next(row: Json) -> str:
    return "breaker open" if row.get("awaits_breaker") else moment(row["next_at"])


def step(view: Json) -> None:
    evidence, intent = view["evidence"], view["evidence"]["intent"]
    line(f"{view['run']}/{view['name']}: {view['headline']}")
    line(" ".join(filter(None, (view["claim"], view["outlook"]))))
    section()
    names = ("outcome", "state", "ending", "category", "revision", "key", "adapter", "reason")
    if view["adapter"].startswith(SIGNAL):  # It calls nothing.
        view = {**view, "key": None, "adapter": None, "input_versions": []}
    pairs(
        {
            **{name: view[name] for name in (*names, "actor", "dispatch")},
            "references": ", ".join(view["references"]),
            **{name: moment(view[name]) for name in ("dead_since", "deadline")},
            "next_at": _next(view),
            "input": intent["input_digest"] and _payload(intent, "input"),
            "input_digest": intent["input_digest"],
            "result": _payload(view, "result"),
        }
    )
    section("Gaps", (gap["text"] for gap in evidence["gaps"]))
    section("Inspect", (link["url"] for link in view.get("inspect", ())))
    section("Receipts", map(_receipt, evidence["receipts"]))
    _actions(view["actions"])
    section()
    columns = ("version", "key", "writes", "queries", "outcome", "code")
    versions = ([each[name] for name in columns] for each in view["input_versions"])
    table(("INPUT", "KEY", "WRITES", "QUERIES", "LAST WRITE", "ERROR"), versions)
    section()
    entries = (
        (moment(e["happened_at"]), e["role"], e["source"], e["text"]) for e in view["timeline"]
    )
    table(("TIME", "ROLE", "SOURCE", "EVENT"), entries)
    if earlier := view["left_out"]["earlier"]:
        line(f"{earlier:,} earlier routine events are left out. `export` has them all.")


def _receipt(receipt: Json) -> str:
    if "retracted" not in receipt:
        return str(receipt["text"])
    lead = f"Event {receipt['id']}{', retracted' if receipt['retracted'] else ''}:"
    return " ".join(filter(None, (lead, receipt["text"], receipt["warning"])))


def summary(view: Json) -> None:
    pairs(
        {
            "on the worklist": view["total"],
            "need a person": view["total_needing_person"],
            "long outages": ", ".join(view["long_outages"]) or 0,
            "dead letters": view["total_dead_letters"],
            "of those, safe to retry": view["retryable_count"],
            "oldest, dead since": moment(view["oldest_dead_at"]),
        }
    )
    causes(view)
    for name, heading in _COUNTS.items():
        if counts := [
            (each["count"], clipped(each["name"])) for each in view[name] if each["count"]
        ]:
            section()
            table(("STEPS", heading), counts)
    if busy := [each for each in view["trend"] if each["count"] or each["dead_letters"]]:
        most = max(each["dead_letters"] for each in busy) or 1
        rows = (
            (
                moment(b["start"]),
                b["count"],
                b["dead_letters"],
                "#" * -(-_BAR * b["dead_letters"] // most),
            )
            for b in busy
        )
        section()
        table(("FROM", "CHANGED", "DEAD", ""), rows)


def _payload(view: Json, name: str) -> str | None:
    """Return a payload on one line, or the server's reason for its absence, such as retention."""
    text: str | None = view[f"{name}_text"]
    return text if view[name] is None else values.text(view[name])


def _actions(actions: list[Json]) -> None:
    def described(action: Json) -> str:
        label = " (recommended)" if action["primary"] else ""
        label += "" if action["permitted"] else " (not permitted)"
        return f"{action['name']}{label}: {action['why']}"

    section("Actions", (described(each) for each in actions if each["available"]))
    missing = (each for each in actions if not each["available"] and each.get("looked_for"))
    section("Not available", (f"{each['name']}: {each['why']}" for each in missing))


def paginated(page: Json, noun: str, headings: tuple[str, ...], rows: Iterable[Any]) -> None:
    first, last, total = page["offset"] + 1, page["offset"] + page["count"], page["total"]
    if not page["count"]:
        line(f"The offset is past the last of {total:,} {noun}." if total else f"No {noun} match.")
        return
    table(headings, rows)
    if page["count"] < total:
        more = f" For the next page, add --offset {last}." if last < total else ""
        line(f"{first:,} to {last:,} of {total:,} {noun}.{more}")
