"""`probe` against a service that breaks one promise at a time. Its waits take no real time."""

import contextlib
import json
import random
import re
import signal
import threading
import time

import pytest

from app.probe import caller
from tests.support.destination import hang_up, reply
from tests.support.orders import DEFINITIONS, Orders
from tests.support.probing import probe, report_of, without
from tests.support.stack import until

TOKEN = "a-token-to-keep-hidden"
SAMPLE = {"item": "tea"}
KEYED = {"repeat", "concurrent_repeats", "dropped_reply"}
ALL = {"reference", *KEYED, "lookup", "lookup_lag", "withdrawal"}
OUT_OF_REACH = {"rejection": "not_provoked", "key_lifetime": "outlasts_the_probe"}


@pytest.fixture
def clock(monkeypatch):
    skipped = []

    def now():
        return time.time() + sum(skipped)

    async def sleep(seconds):
        skipped.append(seconds)

    time_source = caller.TimeSource(now, sleep)
    monkeypatch.setattr(caller, "TimeSource", lambda: time_source)
    return now


@pytest.fixture
def orders(destination, clock):
    return Orders(destination, clock)


@pytest.fixture
def probed(tmp_path, destination, orders):
    def run(definitions=DEFINITIONS, *flags, sample=SAMPLE):
        settings = {"URL": destination.url, "TOKEN": TOKEN}
        return report_of(tmp_path, definitions, "order", sample, *flags, **settings)

    return run


def test_honest_service_passes_and_every_effect_is_withdrawn(probed, orders):
    report = probed()
    assert (report.code, set(report.that("held"))) == (0, ALL)
    assert report.that("untested") == OUT_OF_REACH
    assert report.effects == [(name, "withdrawn") for name in ("o-1", "o-2", "o-3")]
    assert orders.cancelled == [order.id for order in orders.made]


def test_ignored_key_is_caught_with_one_duplicate_and_no_more(probed, orders):
    orders.remembers_for = 0
    report = probed()
    assert (report.code, report.that("broke")) == (3, {"repeat": "duplicated"})
    assert report.checks["concurrent_repeats"]["code"] == "spared"
    assert [order.id for order in orders.made] == orders.cancelled == ["o-1", "o-2"]


def test_duplicate_that_replies_conceal_is_caught_by_the_lookup(probed, orders, destination):
    def conceal(request):
        orders.make(request)
        return reply(201, {"id": orders.known(request).id})

    destination.on("POST /orders", conceal)
    report = probed()
    assert report.that("broke") == {"repeat": "duplicated"}
    assert report.effects == [("o-1", "withdrawn"), ("o-2", "stands")]


def test_key_without_a_lock_breaks_only_under_concurrent_repeats(probed, orders, destination):
    together, lock = threading.Barrier(4), threading.Lock()

    def race(request):
        known = orders.known(request)
        together.wait(30)
        with lock:
            return reply(201, {"id": (known or orders.make(request)).id})

    destination.on("POST /orders", orders.place, orders.place, race)
    report = probed()
    assert report.that("broke") == {"concurrent_repeats": "duplicated"}
    assert len(report.effects) == len(orders.cancelled) == len(orders.made) == 5


def test_conflicts_while_the_first_is_running_are_no_breach(probed, orders, destination):
    destination.on("POST /orders", *[orders.place] * 3, *[reply(409)] * 3, orders.place)
    report = probed(without(DEFINITIONS, "lookup"))
    assert (report.code, report.checks["concurrent_repeats"]["verdict"]) == (0, "held")


def test_key_that_is_lost_with_the_connection_is_caught(probed, orders, destination):
    repeated = threading.Event()

    def slow(request):  # The probe hangs up after a part of the time that this takes.
        time.sleep(0.4)
        return orders.place(request)

    def unanswered(request):
        orders.make(request)
        repeated.wait(30)

    def afresh(request):
        until(lambda: len(orders.made) == 3)
        repeated.set()
        return reply(201, {"id": orders.make(request).id})

    destination.on("POST /orders", slow, *[orders.place] * 5, unanswered, afresh)
    report = probed()
    assert report.that("broke") == {"dropped_reply": "duplicated"}
    assert sorted(report.effects)[2:] == [("o-3", "stands"), ("o-4", "withdrawn")]


@pytest.mark.parametrize(("answer", "verdict"), [(402, "broke"), (422, "broke"), (503, "untested")])
def test_repeat_that_is_not_answered_with_the_result(probed, orders, destination, answer, verdict):
    destination.on("POST /orders", lambda r: reply(answer) if orders.known(r) else orders.place(r))
    assert probed().checks["repeat"]["verdict"] == verdict


@pytest.mark.parametrize(("remembers_for", "verdict"), [(30, "broke"), (120, "held")])
def test_short_key_is_tried_near_its_end(probed, orders, remembers_for, verdict):
    orders.remembers_for = remembers_for
    assert probed(DEFINITIONS.replace("24h", "2m")).checks["key_lifetime"]["verdict"] == verdict


def test_no_repeat_is_sent_once_the_key_has_run_out(probed, orders, destination):
    orders.remembers_for = 60
    destination.on("POST /orders", orders.place, reply(429, Retry_After=90), orders.place)
    report = probed(DEFINITIONS.replace("24h", "1m"))
    assert (report.code, report.that("broke")) == (4, {})
    assert report.checks["repeat"]["code"] == "not_repeated"


@pytest.mark.parametrize(("lag", "verdict"), [(58, "held"), (70, "broke"), (1000, "broke")])
def test_lookup_lag_is_held_against_absent_after(probed, orders, lag, verdict):
    orders.lag = lag
    assert probed().checks["lookup_lag"]["verdict"] == verdict


def test_lookup_that_never_finds_is_untested_if_no_time_is_promised(probed, orders):
    orders.lag = 1000
    report = probed(without(DEFINITIONS, "absent_after"))
    assert (report.code, report.checks["lookup"]["code"]) == (4, "not_found")


def test_lookup_that_ignores_the_key_breaks_and_others_effects_are_untouched(
    probed, orders, destination
):
    everything = lambda _: reply(200, {"ids": ["theirs", *(o.id for o in orders.made)]})  # noqa: E731
    destination.on("GET /orders", everything)
    report = probed()
    assert report.that("broke") == {"lookup": "lists_strangers"}
    assert orders.cancelled == [name for name, _ in report.effects] == ["o-1", "o-2", "o-3"]


def test_lookup_by_input_needs_different_samples(probed, destination, orders):
    def by_item(request):
        asked = {
            r.headers["Idempotency-Key"]: r.json["item"] for r in destination.got("POST /orders")
        }
        ids = [order.id for order in orders.made if [asked[order.key]] == request.query["item"]]
        return reply(200, {"ids": ids})

    destination.on("GET /orders", by_item)
    definitions = DEFINITIONS.replace('{key: "{{ key }}"}', '{item: "{{ input.item }}"}')
    assert probed(definitions).checks["lookup"]["code"] == "same_input"
    samples = "\ufeff" + "".join(json.dumps({"item": item}) + "\r\n\r\n" for item in "abcde")
    assert probed(definitions, sample=samples).code == 0


@pytest.mark.parametrize(
    ("answer", "verdict", "code"),
    [
        (reply(200, {"ids": ["another-name"]}), "broke", "lists_strangers"),
        (reply(200, {"orders": []}), "broke", "unreadable"),
        (reply(500), "untested", "no_success"),
        (hang_up, "untested", "no_success"),
    ],
)
def test_faulty_lookups(probed, destination, answer, verdict, code):
    destination.on("GET /orders", answer)
    assert probed().that(verdict)["lookup"] == code


def test_reply_and_lookup_that_name_one_effect_differently(probed):
    report = probed(DEFINITIONS.replace('"{{ reply.json.id }}"', '"{{ key }}"', 1))
    assert report.that("broke") == {"lookup": "other_reference"}


@pytest.mark.parametrize("reference", ["{{ key }}", "{{ key_uuid }}", "{{ reply.status }}"])
def test_reference_that_cannot_tell_effects_apart_proves_no_key(probed, orders, reference):
    orders.remembers_for = 0
    blind = without(DEFINITIONS, "lookup", "withdraw").replace("{{ reply.json.id }}", reference, 1)
    report = probed(blind)
    assert (report.code, set(report.that("held"))) == (4, {"reference"})
    assert (None, "may_exist") in report.effects


def test_nothing_is_repeated_without_a_declared_key(probed, orders, destination):
    orders.remembers_for = 0
    report = probed(without(DEFINITIONS, "idempotency"))
    assert (report.code, set(report.that("held"))) == (0, ALL - {"repeat", "concurrent_repeats"})
    assert len(orders.made) == len({order.key for order in orders.made}) == 2


def test_opaque_adapter_gets_one_write_which_stays(probed, destination):
    report = probed(without(DEFINITIONS, "idempotency", "lookup", "withdraw"))
    assert (report.code, report.effects, len(destination.received)) == (0, [("o-1", "stands")], 1)


@pytest.mark.parametrize(
    ("answer", "code", "effects"),
    [
        (reply(402), 4, []),
        (reply(500), 4, [(None, "may_exist")]),
        (reply(201, {"number": 1}), 3, [(None, "may_exist")]),
    ],
)
def test_probe_ends_if_the_sample_does_not_succeed(probed, destination, answer, code, effects):
    destination.on("POST /orders", answer)
    report = probed()
    assert (report.code, report.effects, len(destination.got("POST /orders"))) == (code, effects, 1)
    assert ("rejection" in report.that("held")) == (not effects)


def test_rejection_that_made_an_effect_breaks(probed, orders, destination):
    destination.on("POST /orders", lambda request: orders.make(request) and reply(402))
    report = probed()
    assert report.that("broke") == {"rejection": "rejected_yet_made"}
    assert report.effects == [("o-1", "stands")]


@pytest.mark.parametrize(
    ("answer", "verdict", "fate"),
    [(reply(403), "broke", "stands"), (hang_up, "untested", "withdrawal_open")],
)
def test_withdrawal_that_fails_is_not_repeated(probed, destination, answer, verdict, fate):
    destination.on("POST /cancellations", answer)
    report = probed()
    assert report.checks["withdrawal"]["verdict"] == verdict
    assert [each for _, each in report.effects] == [fate] * 3
    assert len(destination.got("POST /cancellations")) == 3


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('{order: "{{ reference }}"}, limits', '{order: "{{ result.id }}"}, limits'),
        ('"{{ reference }}"}', '"{{ input.item }}"}, limits: x}\n        input: {item: y}\n#'),
        ("workflows:", "policy: {no: {adapter: cancel, then: deny}}\nworkflows:"),
    ],
)
def test_withdrawal_that_cannot_be_made_is_not_sent(probed, orders, old, new):
    report = probed(DEFINITIONS.replace(old, new))
    assert (report.code, report.checks["withdrawal"]["verdict"]) == (4, "untested")
    assert (orders.cancelled, {fate for _, fate in report.effects}) == ([], {"stands"})
    assert re.search("(cannot withdraw|may not be sent).*Sending the sample", report.output, re.S)


@pytest.mark.parametrize(
    ("last", "verdict", "left"),
    [("done", "held", 1), ("queued", "untested", 1), ("no", "untested", 0)],
)
def test_queued_work_is_polled_to_its_end(probed, destination, last, verdict, left):
    destination.on("GET /orders/o-1", reply(200, {"is": "queued"}), reply(200, {"is": last}))
    progress = """    progress:
      http: {url: "{{ env('URL') }}/orders/{{ reference }}"}
      done: "{{ reply.json.is == 'done' }}"
      rejected: "{{ reply.json.is == 'no' }}"
  cancel:"""
    report = probed(without(DEFINITIONS, "idempotency", "lookup").replace("  cancel:", progress))
    assert (report.checks["progress"]["verdict"], len(report.effects)) == (verdict, left)


@pytest.mark.parametrize("seed", range(6))
def test_no_call_comes_before_a_named_time(probed, orders, destination, clock, seed):
    chance, lock, waits, early = random.Random(seed), threading.Lock(), [], []

    def limiting(answer):
        def limited(request):
            key = request.headers["Idempotency-Key"]
            with lock:
                # Writes sent at once have left before any of them is answered.
                early.extend(at for at, held in waits if clock() < at and not (key and held == key))
                if chance.random() < 0.4:
                    waits.append((clock() + 10, key if "2.place-v1." in str(key) else None))
                    return reply(429, Retry_After=10)
            return answer(request)

        return limited

    destination.on("POST /orders", limiting(orders.place))
    destination.on("GET /orders", limiting(orders.find))
    destination.on("POST /cancellations", limiting(orders.cancel))
    # With no hang-up, every Retry-After is heard.
    report = probed(
        without(DEFINITIONS, "lookup") if seed % 2 else without(DEFINITIONS, "idempotency")
    )
    assert (bool(waits), early, report.that("broke")) == (True, [], {})
    assert sorted(orders.cancelled) == [order.id for order in orders.made]


def test_too_long_a_wait_ends_the_probe_with_its_effects_listed(probed, orders, destination):
    destination.on("POST /orders", orders.place, reply(429, Retry_After=3600))
    report = probed()
    assert (report.code, report.json["halted"]) == (4, "rate_limited")
    assert (report.effects, destination.received[-1].method) == ([("o-1", "stands")], "POST")


@pytest.mark.parametrize("flags", [(), ("--output", "json")])
def test_no_secret_or_control_character_is_shown(tmp_path, destination, orders, flags):
    destination.on(
        "POST /orders", reply(201, {"id": f"\x1b[2J{TOKEN}"}), reply(500, TOKEN.encode())
    )
    definitions = without(DEFINITIONS, "lookup").replace(
        "/orders", "/orders?t={{ secret('TOKEN') }}"
    )
    settings = {"URL": destination.url, "TOKEN": TOKEN}
    shown = probe(tmp_path, definitions, "order", SAMPLE, "--yes", *flags, **settings).output
    assert "[redacted]" in shown
    assert "[secret TOKEN]" in shown
    assert TOKEN not in shown
    assert "\x1b" not in shown


TWICE = DEFINITIONS + DEFINITIONS[DEFINITIONS.index("  buy:") :].replace("buy", "rebuy")


@pytest.mark.parametrize(
    ("definitions", "adapter", "sample", "said"),
    [
        (DEFINITIONS, "ordr", SAMPLE, "Did you mean `order`?"),
        (DEFINITIONS, "order", {}, "http.json.item"),
        (DEFINITIONS, "order", '{"item": 1}\n{}', "http.json.item"),
        (DEFINITIONS, "order", "{", "not JSON"),
        (DEFINITIONS.replace("'URL') }}/c", "'OTHER') }}/c"), "order", SAMPLE, "not set: OTHER"),
        (
            DEFINITIONS + "policy: {all: {adapter: order, then: approval}}",
            "order",
            SAMPLE,
            "rule all",
        ),
        (TWICE, "order", SAMPLE, "--step: buy/place, rebuy/place"),
        ("adapters: {note: {record: {}}}", "note", SAMPLE, "does not send"),
        ("adapters: {own: {external: {}}}", "own", SAMPLE, "does not send"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_start_sends_nothing(tmp_path, destination, definitions, adapter, sample, said):
    flags, settings = ("--yes", "--output", "json"), {"URL": destination.url, "TOKEN": TOKEN}
    done = probe(tmp_path, definitions, adapter, sample, *flags, **settings)
    assert (done.exit_code, destination.received) == (1, [])
    assert said in json.loads(done.stdout)["detail"]


def test_step_chooses_among_withdrawals(probed):
    assert probed(TWICE, "--step", "rebuy/place").code == 0


@pytest.mark.parametrize(
    ("terminal", "typed", "code"), [(False, "y\n", 5), (True, "\n", 5), (True, "y\n", 0)]
)
def test_it_asks_first(tmp_path, destination, orders, monkeypatch, terminal, typed, code):
    monkeypatch.setattr("app.cli.consent.has_terminal", lambda: terminal)
    settings = {"URL": destination.url, "TOKEN": TOKEN}
    done = probe(tmp_path, DEFINITIONS, "order", SAMPLE, typed=typed, **settings)
    assert f"real effects: an order, 3 times, by POST {destination.url}/orders" in done.stderr
    assert "A fee is kept." in done.stderr
    assert (done.exit_code, bool(destination.received)) == (code, code == 0)


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT, signal.SIGINT]])
def test_interrupted_probe_lists_what_it_left(stack, destination, signals):
    orders, go_on = Orders(destination, time.time), threading.Event()
    destination.on("POST /orders", lambda request: go_on.wait(60) and orders.place(request))
    stack.define(DEFINITIONS).environment["TOKEN"] = TOKEN
    (stack.folder / "sample.json").write_text(json.dumps(SAMPLE))
    process = stack.spawn("probe", "order", "--input", "sample.json", "--yes")
    [write] = until(lambda: destination.received)
    for number in signals:
        process.send_signal(number)
        until(lambda: "Sending nothing more" in stack.log())
    with contextlib.ExitStack() as last:
        last.callback(go_on.set) if len(signals) == 2 else go_on.set()
        assert process.wait(60) == 130
    [row] = [line for line in stack.log().split("\n") if line.startswith(("o-1 ", "unknown "))]
    assert write.headers["Idempotency-Key"] in row
    assert ("may exist" if len(signals) == 2 else "It still exists") in row
    assert destination.received == [write]
