"""Each filter and each figure, against a count made from the raw events and the steps' pages."""

import itertools
import json
import re
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from random import Random
from urllib.parse import urlencode

import pytest

from app import step_stats
from app.api.schemas.filters import StepFilter
from app.policy.model.context import GlobalState
from app.policy.reducer import apply
from app.storage.queries import listings, search
from app.storage.runtime import runs
from tests.integration.api import backlog
from tests.support.bench import Bench
from tests.support.calls import action, epoch, iso
from tests.support.counts import api_of, assert_counts_equal_lists
from tests.support.databases import blank_database
from tests.support.destination import Destination

pytestmark = pytest.mark.both_databases

FAMILIES = ("dead-letter", "manual-retry", "retry")


@pytest.fixture(scope="module")
def made(request, tmp_path_factory, database_kind):
    with ExitStack() as held:
        url = None
        if database_kind == "postgresql":
            url = held.enter_context(blank_database(request.getfixturevalue("postgres")))
        with closing(Destination()) as destination:
            bench = Bench(tmp_path_factory.mktemp("backlog"), url, URL=destination.url)
            bench.revivals = backlog.generate(bench, destination)
        yield bench
        bench.engine.store.close()


@pytest.fixture(scope="module")
def truth(made):
    """Compute the expected values without reading any derived column."""
    events = defaultdict(list)
    with made.engine.store.read() as conn:
        for run, step, kind, source, at, data in conn.exec_driver_sql(
            "SELECT runs.id, step, kind, source, learned_at, fact FROM events"
            " JOIN runs ON number = run ORDER BY run, events.id"
        ):
            data = json.loads(data)
            data["was_dead"] = data.get("operation") in made.revivals
            events[run].append((step, kind, source, at, data))
    found = []
    for run_id, log in events.items():
        run = made.run(run_id)
        pages = [made.step(f"{run_id}/{step['name']}") for step in run["steps"]]
        whole = counted(log, sum(page["dead"] for page in pages))
        for page in pages:
            own = [event for event in log if event[0] == page["name"]]
            found.append(
                {
                    **page,
                    **counted(own, page["dead"]),
                    **hands(own, run["initiator"]),
                    **{f"run_{name}": value for name, value in whole.items()},
                    "page": page,
                    "step": page["name"],
                    "id": f"{run_id}/{page['name']}",
                    "retryable": action(page, "retry")["available"],
                    "since": (own or log[:1])[-1][3] if page["dead"] else None,
                    "inputs": [run["input"], page["evidence"]["intent"]["input"] or {}],
                    # These quote the value that was submitted, by which a run is still found.
                    "corrected": [each["text"].split("“")[2] for each in run["corrections"]],
                }
            )
    return found


def counts_as_retryable(step):
    return step["retryable"] and step["state"] != "rejected"


def counted(log, dead):
    keys, families = Counter(), []
    for _, kind, _, _, data in log:
        if kind == "Began" and data["attempt"]["kind"] == "write":
            attempt = data["attempt"]
            families += ["retry"] * bool(keys[attempt["key"]] and not attempt.get("operation"))
            keys[attempt["key"]] += 1
        if kind == "Commanded":
            families += ["dead-letter"] * data["was_dead"]
            families += ["manual-retry"] * (data["action"] == "retry")
    families += ["dead-letter"] * dead
    return {
        "attempts": keys.total(),
        "manual_retries": families.count("manual-retry"),
        "retries": len(families) - families.count("dead-letter"),
        "latest_event": re.sub(r"\B([A-Z])", r"_\1", log[-1][1]).lower() if log else None,
        "latest_family": families[-1] if families else None,
        "dominant_family": max(FAMILIES, key=families.count) if families else None,
        "any_family": set(families),
    }


def hands(log, initiator):
    actor, dispatch, keys = (initiator, "service"), None, set()
    for _, kind, source, _, data in log:
        if kind in ("Commanded", "Linked"):
            actor = (source, "system" if source == "counterfoil" else "operator")
        if kind == "Began":
            attempt = data["attempt"]
            dispatch = f"{source} #{attempt['lease']}"
            if attempt["key"] in keys and not attempt.get("operation"):
                actor = ("counterfoil", "system")
            keys.add(attempt["key"])
    return {"actor": actor[0], "actor_family": actor[1], "dispatch": dispatch}


def listed(made, **filters):
    page = made.get(f"/steps?{urlencode({'limit': 1000, **filters}, doseq=True)}")
    assert page["total"] == page["count"]
    return [f"{row['run']}/{row['name']}" for row in page["items"]]


def expect(made, truth, holds, **filters):
    """Returns whether the filter told the steps apart."""
    wanted = sorted(step["id"] for step in truth if holds(step))
    assert sorted(listed(made, **filters)) == wanted, filters
    return 0 < len(wanted) < len(truth)


BOUNDS = [name for name in StepFilter().fields if name[:4] in ("min_", "max_")]
APART = {"query", "reason", "dispatch", "category", "dead_since", "dead_after", "dead_before"}
APART |= {"contains"}
APART |= {"batch", "started_since", "started_before"}  # See test_batch_labels.py.
APART |= {"absent_in", "scheduled"}  # See the tests of statements and of destinations.
# See test_causes.py.
APART |= {"worklist", "reason_is", "dispatch_is", "stuck_since", "stuck_before", "awaits_write"}


@pytest.mark.parametrize("name", sorted({*StepFilter().fields} - APART - {*BOUNDS}))
def test_filter_by_each_value(made, truth, name):
    def values_of(step):
        if name == "retryable" and step[name]:
            return {True} if counts_as_retryable(step) else set()
        return step[name] if isinstance(step[name], set) else {step[name]} - {None}

    seen = sorted({value for step in truth for value in values_of(step)})[:12]
    assert [v for v in seen if expect(made, truth, lambda s, v=v: v in values_of(s), **{name: v})]


@pytest.mark.parametrize("name", BOUNDS)
def test_bounds_are_inclusive(made, truth, name):
    sign, measure = (1 if name.startswith("min") else -1), name[4:]
    assert [
        n
        for n in (1, 2, 4)
        if expect(made, truth, lambda s, n=n: sign * (s[measure] - n) >= 0, **{name: n})
    ]


def test_categories_include_the_deadline_flag(made, truth):
    for name in {step["category"] for step in truth} - {None}:
        assert expect(made, truth, lambda s, name=name: s["category"] == name, category=name)
    assert expect(made, truth, lambda s: s["deadline_near"], category="deadline_near")


@pytest.mark.parametrize(
    ("name", "text"), [("reason", "STRAßE 100%"), ("reason", "_status"), ("dispatch", "#3")]
)
def test_part_of_a_reason_or_a_dispatch(made, truth, name, text):
    assert expect(made, truth, lambda s: text.lower() in (s[name] or "").lower(), **{name: text})


@pytest.mark.parametrize(
    "text",
    [
        "run-1",
        "Run-7/main-v1",
        "-3/ma",
        "ref-01",
        "ref-004x",
        "ZÜRICH",
        "%",
        "_",
        '"hi"',
        "second-thought",
        "678901234567890",
    ],
)
def test_free_text(made, truth, text):
    def holds(step):
        given = [value for each in step["inputs"] for value in each.values()]
        words = [f"{step['id']}-v1", *step["references"], *given, *step["corrected"]]
        return any(text.lower() in str(word).lower() for word in words)

    assert expect(made, truth, holds, contains=text)
    assert expect(made, truth, holds, query=text)


@pytest.mark.parametrize("text", ["memo", "' OR 1=1 --", "\\", ".*", "Idempotency"])
def test_free_text_is_only_text_and_ignores_field_names(made, text):
    assert listed(made, query=text) == []


def test_times_in_every_spelling(made, truth):
    times = sorted({step["since"] for step in truth if step["dead"]})
    at = next(each for each in times[3:] if each == round(each))
    assert expect(made, truth, lambda s: (s["since"] or 0) >= at, dead_since=iso(at))
    assert expect(made, truth, lambda s: (s["since"] or 0) > at, dead_after=iso(at)[:19])
    shifted = iso(at + 3600)[:19]
    for spelled in (f"{shifted}+01:00", f"{shifted} 01:00"):
        assert expect(made, truth, lambda s: (s["since"] or at) < at, dead_before=spelled)
    assert expect(made, truth, lambda s: (s["since"] or 0) >= made.time - 7200, dead_since="2h")
    midnight = made.time // 86400 * 86400
    assert expect(
        made, truth, lambda s: (s["since"] or 0) >= midnight, dead_since=iso(midnight)[:10]
    )


def test_every_count_equals_its_list(made):
    assert "retry" in assert_counts_equal_lists(api_of(made))
    assert_counts_equal_lists(api_of(made), query="run-1", reason="e")


def test_filters_combine_and_repeat(made, truth):
    def holds(step):
        return step["state"] in ("unknown", "rejected") and step["retries"] and not step["test"]

    assert expect(made, truth, holds, state=["unknown", "rejected"], min_retries=1, test=False)


def test_rows_hold_what_the_filters_read(made, truth):
    by_id = {step["id"]: step for step in truth}
    for row in made.get("/steps?limit=1000")["items"]:
        step = by_id[f"{row['run']}/{row['name']}"]
        for scope, shown in (("", row), ("run_", row["whole_run"])):
            shown = {
                **shown,
                "attempts": shown["attempt_count"],
                "any_family": {*shown["families"]},
            }
            assert {n: shown[n] for n in counted([], 0)} == {
                n: step[scope + n] for n in counted([], 0)
            }
        for name in ("actor", "actor_family", "dispatch", "retryable", "reason", "next_at"):
            assert row[name] == step[name]
        assert row["retry_why"] == action(step, "retry")["why"]
        assert (row["dead_since"] and epoch(row["dead_since"])) == pytest.approx(
            step["since"], abs=0.01
        )


def test_stored_trails_can_be_rebuilt_from_the_events_on_another_day(made):
    with made.engine.read_only() as uow:
        global_state = GlobalState(0.0, {}, uow.global_state.bound, uow.global_state.plan)
        numbers = listings.list_runs(uow.conn, listings.RunFilter(), 0, 100)[0]
        for number, history in listings.histories(uow.conn, numbers).items():
            first, *rest = runs.load_events(uow.conn, number)
            run = apply.start(
                uow.journal(number).run.id, first, global_state.plan(first.data.version)
            )
            trails = dict.fromkeys(history.stats_by_step, step_stats.begin(run))
            for event in rest:
                if event.step:
                    trails[event.step] = step_stats.after(
                        trails[event.step], event, run, global_state
                    )
                run = apply.apply(run, event)
            assert trails == {name: stored for name, (stored, _) in history.stats_by_step.items()}


def test_reason_families_follow_the_cause(truth):
    found = defaultdict(set)
    for step in truth:
        if step["dead"] and step["name"] == "main":
            found[step["adapter"], step["inputs"][0]["fate"]].add(step["reason_family"])
    expected = {
        ("keyed", "lost"): "retry-exhausted",
        ("read", "lost"): "retry-exhausted",
        ("opaque", "lost"): "outcome-unknown",
        ("opaque", "nameless"): "receipt-invalid",
        ("asked", "refused"): "rejected",
        ("queued", "fine"): "background-failed",
        ("guarded", "lost"): "policy-blocked",
    }
    assert {kind: found[kind] for kind in expected} == {k: {v} for k, v in expected.items()}


@pytest.mark.parametrize(
    ("sort", "key"),
    [
        ("newest", lambda step: -int(step["run"][4:])),
        ("longest_dead", lambda step: step["since"]),
        ("latest_dead", lambda step: -step["since"]),
        ("most_attempts", lambda step: -step["attempts"]),
        ("most_retries", lambda step: -step["retries"]),
        ("consequence", lambda step: (step["consequence"] != "high", step["deadline"] or "z")),
    ],
)
def test_sorts_and_their_pages(made, truth, sort, key):
    by_id = {step["id"]: step for step in truth}
    whole = listed(made, dead=True, sort=sort)
    keys = [key(by_id[name]) for name in whole]
    assert keys == sorted(keys)
    for offset in (5, len(whole) - 3, len(whole) + 5):
        page = made.get(f"/steps?dead=true&sort={sort}&offset={offset}&limit=7")
        assert [f"{row['run']}/{row['name']}" for row in page["items"]] == whole[offset:][:7]
        assert page["total"] == len(whole)


@pytest.mark.parametrize(("query", "workflow"), [("", None), ("&workflow=keyed", "keyed")])
def test_every_figure_of_the_summary(made, truth, query, workflow):
    shown = made.get(f"/summary?top=3&trend_window=6h&trend_bucket=30m{query}")
    steps = [s for s in truth if s["category"] and workflow in (None, s["workflow"])]
    dead = [step for step in steps if step["dead"]]
    assert (shown["total"], shown["total_dead_letters"]) == (len(steps), len(dead))
    assert shown["retryable_count"] == sum(map(counts_as_retryable, dead)) > 0
    assert epoch(shown["oldest_dead_at"]) == pytest.approx(min(s["since"] for s in dead), abs=0.01)

    def ranked(name, read=lambda value: value):
        counts = Counter(read(step[name] or "unknown") for step in steps)
        return [
            {"name": n, "count": counts[n]} for n in sorted(counts, key=lambda n: (-counts[n], n))
        ]

    assert shown["directions"] == ranked("direction")
    assert shown["event_families"] == ranked("latest_family")
    for name, plural in (("reason", "reasons"), ("actor", "actors"), ("dispatch", "dispatches")):
        assert shown[f"top_{plural}"] == ranked(name)[:3]
    assert shown["reason_families"] == ranked("reason_family")
    assert shown["actor_families"] == ranked("actor_family")
    assert shown["dispatch_families"] == ranked(
        "dispatch", lambda d: d.split()[0].replace("job", "worker")
    )
    categories = Counter(step["category"] for step in steps)
    categories["deadline_near"] = sum(step["deadline_near"] for step in steps)
    assert Counter({each["name"]: each["count"] for each in shown["categories"]}) == categories

    last = made.time // 1800
    assert [(epoch(b["start"]), b["count"], b["dead_letters"]) for b in shown["trend"]] == [
        (
            n * 1800,
            sum(epoch(step["changed_at"]) // 1800 == n for step in steps),
            sum(step["since"] // 1800 == n for step in dead),
        )
        for n in range(int(last) - 11, int(last) + 1)
    ]


def test_attempts_are_broken_down_by_input_version(truth):
    revised = [step["page"] for step in truth if "-v2." in step["key"]]
    assert revised
    for page in revised:
        first, second = page["input_versions"]
        assert second["input_digest"] == page["evidence"]["intent"]["input_digest"]
        assert first["input_digest"] not in (None, second["input_digest"])
        for version in (first, second):
            own = [each for each in page["attempts"] if each["key"] == version["key"]]
            assert version["leases"] == [each["lease"] for each in own]
        assert first["writes"] + second["writes"] == page["attempt_count"]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("steps?reason_family=tired", "retry-exhausted, policy-blocked"),
        ("steps?dead=perhaps", "true, false"),
        ("steps?dead_since=yesterday", "how long ago"),
        ("steps?min_attempts=3&max_attempts=2", "more than max_attempts"),
        ("summary?trend_bucket=1s", "1 to 500 buckets"),
    ],
)
def test_bad_filter_says_what_is_valid(made, query, said):
    answer = made.api("GET", f"/{query}")
    assert (answer.status, said in answer.json["detail"]) == (422, True)


def test_runs_that_the_team_has_not_handled(bench):
    bench.define(backlog.DEFINITIONS)
    for run in ("a", "b"):
        bench.start("opaque", run)
    bench.act("mark_handled", "a")
    for handled, run in (("true", "a"), ("false", "b")):
        assert [each["id"] for each in bench.get(f"/runs?handled={handled}")["items"]] == [run]


@pytest.mark.parametrize("most_held", [2, search.MOST_HELD])
def test_a_search_that_is_made_once_loses_no_match(made, truth, monkeypatch, most_held):
    monkeypatch.setattr(search, "MOST_HELD", most_held)
    chance, linked = Random(most_held), [step for step in truth if "." in step["name"]]
    texts = ["/main", "main-v2", ".rel", "withdraw-1-v1", "1/", "ref-", "zür", "thought"]
    for step in chance.sample(truth, 5) + chance.sample(linked, 3):
        named = step["key"].rpartition(".")[0]  # A key's code is matched only as part of the key.
        word = chance.choice([named, named, *step["references"]])
        texts.append(step["key"])
        texts.append(word[chance.randrange(len(word) - 2) :][: chance.randint(3, 20)])
    with made.engine.store.read() as conn:
        for text, others in itertools.product(texts, ({}, {"dead": True})):
            wanted = {"query": text, **others}
            each = listings.steps_after(conn, wanted, (0, 0), 1000)
            assert each or others, text
            assert listings.page_of_steps(conn, wanted, "oldest", 0, 1000)[0] == each, wanted


@pytest.mark.parametrize("sort", listings.SORTS)
def test_a_page_that_is_read_from_the_end_is_the_same_page(made, sort):
    with made.engine.store.read() as conn:
        whole, total = listings.page_of_steps(conn, {}, sort, 0, 1000)
        for offset in (1, total // 2, total - 41, total - 40, total - 1, total):
            page = listings.page_of_steps(conn, {}, sort, offset, 40)
            assert page == (whole[offset:][:40], total)
