"""Moving stuck steps to corrected definitions."""

import json
import sys

import pytest

from app.engine.maintenance.verify import verify
from tests.support.calls import action, available
from tests.support.definitions import KEYED, adapter, document, lookup, progress
from tests.support.destination import Destination, hang_up, reply
from tests.support.guards import Delivery, guarded
from tests.support.ledger_bank import CORRECT, MISTYPED, PAYMENT, Bank, payouts
from tests.support.terminal import Terminal

pytestmark = pytest.mark.both_databases

WRONG_REFERENCE = {"reference": "{{ reply.json.identifier }}"}
TOO_BROAD = {"rejected": "{{ reply.status == 422 or reply.json.status != 'done' }}"}
BOTH_REFUSALS = {"rejected": "{{ reply.status in (400, 422) }}"}
SIGNED_IN = {"headers": {"Idempotency-Key": "{{ key }}", "Authorization": "{{ secret('TOKEN') }}"}}
AS_OTHER_USER = "{{ 'other:' ~ secret('TOKEN') }}"


@pytest.fixture
def bank(bench, destination):
    made = Bank(destination)
    yield made
    assert set(made.paid.values()) <= {1}
    assert verify(bench.engine).differences == []


def stuck(bench, definitions, state="unknown", input=PAYMENT):
    bench.define(definitions).start("w", input=input)
    bench.work(600)
    assert bench.step("r/book")["state"] == state


def adopt(bench, definitions=None):
    """Publish, adopt and let the workers run. Return the preview and the step."""
    if definitions:
        bench.define(definitions)
    preview = " ".join(action(bench.step("r/book"), "adopt")["will"])
    bench.act("adopt", "r/book", reason="The file was wrong.")
    bench.work(3600)
    return preview, bench.step("r/book")


def reveal(bench, who="admin"):
    return bench.api("POST", "/runs/r/reveals", {"step": "book", "field": "reply"}, who=who)


@pytest.mark.parametrize("reference", ["{{ reply.json.id }}", "{{ reply.headers['transfer'] }}"])
def test_a_kept_reply_gives_the_corrected_reference_and_result(bench, bank, reference):
    bank.extra = {"padding": "x" * 5000, "fee": 2}
    stuck(bench, payouts(**WRONG_REFERENCE))
    fixed = payouts(reference=reference, result={"fee": "{{ reply.json.fee }}"})
    preview, step = adopt(bench, fixed)
    assert "reads as a success. It becomes resolved." in preview
    assert (step["references"], step["result"]) == (["t-1"], {"fee": 2})
    assert len(bank.destination.received) == 1


def test_a_kept_reply_becomes_a_rejection_and_is_not_sent_again(bench, bank):
    stuck(bench, payouts(), input={**PAYMENT, "payee": "closed"})
    preview, step = adopt(bench, payouts(**BOTH_REFUSALS))
    assert "counts as rejected" in preview
    assert (step["state"], len(bank.destination.received)) == ("rejected", 1)
    assert "Account closed" in step["claim"]


def test_a_rejected_repeat_does_not_settle_the_first_write(bench, bank):
    bank.fates["r"] = "request_lost"
    contract = {**KEYED, "retry": {"attempts": 2}}
    stuck(bench, payouts(**contract), input={**PAYMENT, "payee": "closed"})
    assert adopt(bench, payouts(**contract, **BOTH_REFUSALS))[1]["state"] == "unknown"


def test_another_destinations_tests_show_no_rejection(bench, bank):
    stuck(bench, payouts(), input={**PAYMENT, "payee": "closed"})
    moved = payouts(http={"url": "{{ env('URL') }}/v2"}, **BOTH_REFUSALS)
    assert adopt(bench, moved)[1]["state"] == "unknown"


def test_a_reply_that_was_cut_is_not_read_again(bench, bank):
    bank.extra = {"padding": "x" * 70_000 + "the end"}
    stuck(bench, payouts(**WRONG_REFERENCE))
    assert "the end" not in reveal(bench).json["text"]
    preview, step = adopt(bench, payouts(reference="{{ reply.headers['Transfer'] }}"))
    assert ("cut short" in preview, step["state"]) == (True, "unknown")


def test_redaction_cannot_turn_a_reply_into_a_rejection(bench, bank):
    bench.environment["TOKEN"] = "booked"
    stuck(bench, payouts(http=SIGNED_IN, **WRONG_REFERENCE))
    fixed = payouts(http=SIGNED_IN, rejected="{{ reply.json.status != 'booked' }}")
    assert adopt(bench, fixed)[1]["state"] == "unknown"


def test_a_kept_reply_is_redacted_shown_only_by_a_reveal_and_removed_once_settled(bench, bank):
    bench.environment["TOKEN"] = "our-own-secret"
    bank.extra = {"padding": "x" * 600, "password": "newly-issued", "by": "our-own-secret"}
    stuck(bench, payouts(http=SIGNED_IN, **WRONG_REFERENCE))
    assert b"our-own-secret" not in bench.stored()
    assert b"newly-issued" in bench.stored()
    assert bench.step("r/book")["sensitive"] == ["reply"]
    assert "newly-issued" not in str([bench.step("r/book"), bench.run()])
    assert bench.count("query=newly-issued") == 0
    assert reveal(bench, "operator").status == 403
    assert "newly-issued" in reveal(bench).json["text"]
    assert verify(bench.engine).differences == []
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", reference="t-1"))
    assert reveal(bench).status == 422
    assert b"newly-issued" not in bench.stored()


def test_a_commands_output_is_read_again(bench):
    def printing(**changes):
        run = [sys.executable, "-c", 'print(\'{"id": "c-1"}\'); exit(7)']
        call = {"command": {"run": run, **changes}, "reference": "{{ reply.json.id }}"}
        return document({"book": call}, {"book": {"adapter": "book"}})

    stuck(bench, printing())
    assert adopt(bench, printing(exit_codes={"succeeded": [7]}))[1]["references"] == ["c-1"]


def test_a_success_that_was_called_a_rejection_is_verified_and_keeps_its_input(bench, bank):
    stuck(bench, payouts(**TOO_BROAD), "rejected")
    _, step = adopt(bench, payouts({**CORRECT, "note": "new"}))
    assert (step["references"], len(bank.destination.received)) == (["t-1"], 1)


@pytest.mark.parametrize("padding", [0, 600])
@pytest.mark.parametrize(
    ("name", "fields"),
    [("retry", {}), ("revise", {"input": {"amount": 6}}), ("adopt", {"reason": "Corrected."})],
)
def test_no_action_sends_again_what_a_replaced_test_rejected(bench, bank, name, fields, padding):
    bank.extra = {"padding": "x" * padding}
    stuck(bench, payouts(**TOO_BROAD), "rejected")
    bench.define(payouts({**CORRECT, "note": "new"})).act(name, "r/book", **fields)
    bench.work(3600)
    is_readable = name == "adopt" and not padding
    assert bench.step("r/book")["state"] == ("resolved" if is_readable else "unknown")
    assert len(bank.destination.received) == 1


def test_a_revised_step_can_still_adopt_the_success_that_was_called_a_rejection(bench, bank):
    stuck(bench, payouts(**TOO_BROAD), "rejected")
    bench.define(payouts()).act("revise", "r/book", input={"amount": 6})
    bench.work(60)
    assert adopt(bench)[1]["references"] == ["t-1"]


def test_a_replayed_success_that_was_called_a_rejection_is_not_sent_again(bench, bank):
    bank.destination.on("POST /book", hang_up, reply(201, {"status": "booked"}, Replayed="true"))
    replayed = "{{ reply.headers['Replayed'] == 'true' }}"
    keyed = {"idempotency": {"holds_for": "24h", "replayed": replayed}}
    stuck(bench, payouts(**keyed, **TOO_BROAD), "rejected")
    assert adopt(bench, payouts({**CORRECT, "note": "new"}, **keyed))[1]["state"] == "unknown"
    assert len({each.headers["Idempotency-Key"] for each in bank.destination.received}) == 1


def test_absence_under_a_later_key_does_not_confirm_a_refusal(bench, bank):
    once = {"lookup": lookup(), "retry": {"attempts": 1}}
    stuck(bench, payouts(**TOO_BROAD, **once), "rejected")
    bank.fates["r"] = "request_lost"
    bench.act("revise", "r/book", input={"amount": 6})
    bench.work(600)
    bench.define(payouts(**once)).act("retry", "r/book")
    bench.work(600)
    assert bench.step("r/book")["state"] == "unknown"


@pytest.mark.parametrize("name", ["retry", "adopt"])
def test_a_wrong_correction_that_is_taken_back_leaves_no_refusal(bench, bank, name):
    stuck(bench, payouts(**WRONG_REFERENCE))
    assert adopt(bench, payouts(**TOO_BROAD))[1]["state"] == "rejected"
    fields = {"reason": "Taken back."} if name == "adopt" else {}
    bench.define(payouts(**WRONG_REFERENCE)).act(name, "r/book", **fields)
    bench.work(600)
    assert bench.step("r/book")["state"] == "unknown"


@pytest.mark.parametrize(
    ("extra", "query"), [({"token": "granted"}, ""), ({}, "?v=2")], ids=["redacted", "moved"]
)
def test_a_redacted_field_or_another_places_test_confirms_no_refusal(bench, bank, extra, query):
    bank.extra = extra
    stuck(bench, payouts(**TOO_BROAD), "rejected")
    http = {"url": "{{ env('URL') }}/book" + query}
    bench.define(payouts(http=http, rejected="{{ 'granted' not in reply.text }}"))
    bench.act("retry", "r/book")
    bench.work(600)
    assert bench.step("r/book")["state"] == "unknown"


def test_a_rejection_that_the_new_test_confirms_can_be_retried(bench, bank):
    stuck(bench, payouts(MISTYPED), "rejected")
    bench.define(payouts(MISTYPED, **BOTH_REFUSALS)).act("retry", "r/book")
    bench.work(60)
    assert (bench.step("r/book")["state"], len(bank.destination.received)) == ("rejected", 2)


@pytest.mark.parametrize("added", [{"lookup": lookup()}, KEYED], ids=["absence", "repeat"])
@pytest.mark.parametrize("change", [None, "body", "url", "env", "new env", "secret", "user"])
def test_it_is_sent_again_only_as_the_same_request_to_the_same_account(bench, bank, added, change):
    bench.environment["TOKEN"], bank.fates["r"] = "first-secret", "request_lost"
    stuck(bench, payouts(http=SIGNED_IN))
    other = Destination()
    Bank(other)
    http = {
        "body": {"json": {"to": "{{ input.to }}"}},
        "url": {"url": f"{other.url}/book"},
        "user": {"headers": {**SIGNED_IN["headers"], "Authorization": AS_OTHER_USER}},
        "new env": {"url": "{{ env('BANK') }}/book"},
    }.get(change, {})
    bench.environment |= {
        "BANK": other.url,
        "URL": other.url if change == "env" else bank.destination.url,
    }
    bench.environment |= {"TOKEN": "second-secret"} if change == "secret" else {}
    preview, step = adopt(bench, payouts(http={**SIGNED_IN, **http}, **added))
    other.close()
    assert (step["state"], bank.paid) == (("unknown", {}) if change else ("resolved", {"r": 1}))
    assert not other.got("POST /book")
    assert ("would not send the request" in preview) == (change in ("body", "url", "user"))


def test_a_worker_compares_a_request_that_needs_its_own_settings(bench, bank):
    bank.fates["r"] = "request_lost"
    stuck(bench, payouts())
    bench.environment["BANK"] = bank.destination.url
    fixed = payouts(http={"url": "{{ env('BANK') }}/book"}, lookup=lookup())
    assert adopt(bench, fixed)[1]["references"] == ["t-1"]


def test_queued_work_is_polled_by_the_corrected_query(bench, bank):
    bank.destination.on("GET /book/t-1", reply(200, {"status": "done"}))
    stuck(bench, payouts(progress=progress("boook")), "accepted")
    assert adopt(bench, payouts(progress=progress()))[1]["state"] == "resolved"


@pytest.mark.parametrize("status", ["settled", "open"])
@pytest.mark.parametrize("first", [None, "retry"])
def test_work_that_a_replaced_poll_called_refused_is_not_sent_again(bench, bank, status, first):
    bank.destination.on("GET /book/t-1", reply(200, {"status": status}))
    broad = progress(rejected="{{ reply.json.status != 'done' }}")
    stuck(bench, payouts(progress=broad), "rejected")
    fixed = progress(done="{{ reply.json.status == 'settled' }}", every="20m")
    bench.define(payouts({**CORRECT, "note": "new"}, progress=fixed))
    if first:
        bench.act(first, "r/book")
        bench.work(600)
    _, step = adopt(bench)
    assert step["state"] == ("resolved" if status == "settled" else "accepted")
    assert len(bank.destination.got("POST /book")) == 1


def test_a_replaced_poll_test_is_read_again_even_if_the_write_has_moved(bench, bank):
    bank.destination.on("GET /book/t-1", reply(200, {"status": "open"}))
    broad = progress(rejected="{{ reply.json.status != 'done' }}")
    stuck(bench, payouts(progress=broad), "rejected")
    bench.define(payouts(progress=progress(), http={"url": "{{ env('URL') }}/book?v=2"}))
    bench.act("retry", "r/book")
    bench.work(600)
    assert len(bank.destination.got("POST /book")) == 1


def test_a_corrected_input_has_a_new_key_keeps_a_revision_and_meets_the_rules(bench, bank):
    stuck(bench, payouts({**MISTYPED, "amount": "{{ input.amount * 2 }}"}), "rejected")
    bench.act("revise", "r/book", input={"amount": 7})
    bench.work(60)
    rule = {"ann": {"adapter": "book", "when": "{{ input.to == 'ann' }}", "then": "approval"}}
    fixed = payouts({**CORRECT, "amount": "{{ input.amount * 2 }}"}, policy=rule)
    preview, step = adopt(bench, fixed)
    assert "under a new key. It is blocked by policy." in preview
    assert ("-v3." in step["key"], bank.paid) == (True, {})
    bench.act("approve", "r/book", reason="Checked.")
    bench.work()
    assert bank.destination.received[-1].json == {"amount": 7, "to": "ann"}


def test_an_input_that_could_not_be_built_keeps_its_first_key(bench, bank):
    stuck(bench, payouts({**CORRECT, "to": "{{ input.paye }}"}), "retryable")
    _, step = adopt(bench, payouts())
    assert (step["state"], "-v1." in step["key"]) == ("resolved", True)


def test_each_item_of_a_list_takes_the_corrected_input(bench, bank):
    def paying(field):
        step = {"adapter": "book", "for_each": "{{ input.payees }}", "input": {field: "{{ item }}"}}
        return document({"book": adapter("book")}, {"book": step})

    bench.define(paying("too")).start("w", input={"payees": ["ann", "bob"]})
    bench.work(60)
    bench.define(paying("to"))
    assert "adopt" not in available(bench.step("r/book"))
    bench.act("adopt", "r/book.2", reason="A typo.")
    bench.work(60)
    assert bank.destination.received[-1].json == {"to": "bob"}
    assert [bench.step(f"r/book.{n}")["state"] for n in (1, 2)] == ["rejected", "resolved"]


@pytest.mark.parametrize("status", [400, 401])
def test_a_reply_read_as_a_rejection_stops_the_run_unless_it_refused_us(bench, bank, status):
    bank.destination.on("POST /book", reply(status, {"error": "No"}))
    closing = {"on_rejected": "close"}
    stuck(bench, payouts(workflow=closing))
    preview, _ = adopt(
        bench, payouts(workflow=closing, rejected="{{ reply.status in (400, 401) }}")
    )
    assert ("stops its run" in preview) == bench.run()["stopped"] == (status == 400)


def test_a_step_in_doubt_keeps_its_input(bench, bank):
    bank.fates["r"] = "reply_lost"
    stuck(bench, payouts())
    bench.define(payouts({**CORRECT, "note": "new"}))
    assert "adopt" not in available(bench.step("r/book"))
    _, step = adopt(bench, payouts({**CORRECT, "note": "new"}, timeout="9s"))
    assert (step["state"], "-v1." in step["key"]) == ("unknown", True)


def test_a_sensitive_value_stays_masked_in_an_adopted_input(bench, bank):
    hidden = {"sensitive": ["payee"], "input": {"properties": {"amount": {}, "payee": {}}}}
    stuck(bench, payouts(MISTYPED, hidden), "rejected", {"amount": 5, "payee": "DE4410020030"})
    _, step = adopt(bench, payouts(CORRECT, hidden))
    assert (step["state"], "DE4410020030" in str(step)) == ("resolved", False)
    assert bench.count("query=DE4410020030") == 0


def test_after_a_restore_the_new_key_may_have_been_used_already(bench, bank, keeper):
    stuck(bench, payouts(MISTYPED), "rejected")
    keeper.back_up()
    adopt(bench, payouts())
    keeper.restore()
    keeper.resume()
    bench.wait(3600)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    bench.act("retry", "r/book")
    bench.work(60)
    assert adopt(bench, payouts())[1]["state"] == "unknown"


def test_it_needs_an_admin_a_reason_and_newer_definitions_which_each_page_names(bench, bank):
    stuck(bench, payouts(**WRONG_REFERENCE))
    assert bench.try_to("adopt", "r/book", reason="Why not?").status == 409
    assert "Newer definitions" not in str([bench.step("r/book"), bench.run()])
    bench.define(payouts())
    assert "Newer definitions" in bench.step("r/book")["outlook"]
    assert "Newer definitions" in bench.run()["steps"][0]["text"]
    assert bench.try_to("adopt", "r/book", who="operator", reason="Fixed.").status == 403
    assert bench.try_to("adopt", "r/book").status == 422
    terminal = Terminal(bench)
    done = terminal("adopt", "r/book", "--reason", "Fixed.", "--yes")
    terminal.close()
    assert (done.exit_code, "It becomes resolved." in done.output) == (0, True)
    assert bench.step("r/book")["references"] == ["t-1"]


def test_one_bulk_adoption_frees_the_steps_of_four_mistakes(bench, bank):
    mistakes = {
        "reference": (WRONG_REFERENCE, CORRECT),
        "narrow": ({"rejected": "{{ reply.status == 409 }}"}, MISTYPED),
        "broad": (TOO_BROAD, CORRECT),
        "lookup": ({"lookup": lookup("boook", attempts=2)}, CORRECT),
        "typo": ({}, MISTYPED),
    }

    def file(parts):
        http = {"url": "{{ env('URL') }}/book"}
        adapters = {name: adapter(name, http=http, **part[0]) for name, part in parts.items()}
        workflows = {
            name: {"steps": {"book": {"adapter": name, "input": part[1]}}}
            for name, part in parts.items()
        }
        return json.dumps({"adapters": adapters, "workflows": workflows})

    bench.define(file(mistakes))
    bank.fates = {"lookup-0": "reply_lost", "lookup-1": "request_lost", "lookup-2": "request_lost"}
    runs = [bench.start(name, f"{name}-{n}", PAYMENT)["id"] for name in mistakes for n in range(3)]
    bench.work(3600)
    assert bench.count("dead=true") == 15
    fixed = {name: ({"lookup": lookup()} if name == "lookup" else {}, CORRECT) for name in mistakes}
    bench.define(file(fixed))
    terminal = Terminal(bench)
    assert terminal("bulk", "adopt", "--all", "--because", "x", "-y", who="operator").exit_code
    done = terminal.json("bulk", "adopt", "--all", "--because", "Fixed the file.", "-y")
    terminal.close()
    becomes = [(group["count"], " ".join(group["will"])) for group in done["groups"]]
    assert sum(count for count, said in becomes if "It becomes resolved." in said) == 6
    assert sum(count for count, said in becomes if "under a new key" in said) == 6
    assert sum(count for count, said in becomes if "It is then looked up." in said) == 3
    bench.work(3600)
    assert (bench.count("state=resolved"), bank.paid) == (15, dict.fromkeys(runs, 1))


@pytest.mark.parametrize("before", [None, "book", "elsewhere"])
def test_a_job_is_not_shown_absent_by_a_lookup_that_has_moved(bench, bank, before):
    contract = {"lookup": lookup(before, absent_after="1h")} if before else {}
    bench.define(guarded(**contract))
    Delivery(bench).report("unclear")
    bench.define(guarded(lookup=lookup()))
    bench.act("adopt", "r/book", reason="The lookup is corrected.")
    bench.work(600)
    assert (bench.step("r/book")["state"] == "unknown") == (before == "elsewhere")
