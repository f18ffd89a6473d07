"""Marking fields, revealing them, and acting on a run whose values are hidden."""

import base64
import json
import random
import string
from contextlib import closing

import pytest

from app import values
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.verify import verify
from app.policy.privacy.leak_filter import LeakFilter
from app.policy.privacy.sensitive_paths import MASK
from tests.support import sensitive
from tests.support.definitions import adapter, document, one_step
from tests.support.destination import created, hang_up, reply
from tests.support.guards import Delivery, guarded
from tests.support.terminal import Terminal

CARD = {"number": "4929871364550218", "brand": "visa"}
GIVEN = {"order": "o-1", "amount": 5, "card": CARD, "pin": 7391, "people": [{"name": "Oluwaseun"}]}
MARKED = {"input": sensitive.SCHEMA, "sensitive": ["card.number", "pin", "people.name"]}
REVISABLE = {"revisable": ["amount", "card", "pin", "people"]}


def begin(bench, destination, *answers, workflow=MARKED):
    destination.on("POST /book", *answers or [reply(422, {"error": "card_declined: 4929 is bad"})])
    bench.define(one_step(REVISABLE, workflow)).start("w", input=GIVEN)
    bench.work()
    return bench.step("r/book")


def reveal(bench, field, who="admin", **more):
    return bench.api("POST", "/runs/r/reveals", {"field": field, **more}, who)


@pytest.mark.parametrize(
    ("marks", "schema", "said"),
    [
        (["crad"], sensitive.SCHEMA, "The input schema has no `crad`. Did you mean `card`?"),
        (["card.numbr"], sensitive.SCHEMA, "`card` in the input schema has no `numbr`."),
        (["pin.digits"], sensitive.SCHEMA, "`pin` in the input schema has no `digits`."),
        (["pin"], True, "Declare it under `input`."),
        ("pin", sensitive.SCHEMA, "Write this as a list"),
    ],
)
def test_a_mark_that_names_no_field_is_refused(marks, schema, said):
    with pytest.raises(DefinitionsError, match=r"workflows\.w\.sensitive") as refusal:
        from_text(one_step(workflow={"input": schema, "sensitive": marks}))
    assert said in str(refusal.value)


def test_a_reveal_is_for_an_admin_and_is_recorded(bench, destination):
    before = begin(bench, destination)
    assert "Reason: card_declined: [sensitive] is bad." in before["claim"]
    assert bench.run()["sensitive"] == ["input.card.number", "input.pin", "input.people.name"]
    for who in ("operator", "viewer", "initiator"):
        assert reveal(bench, "input.pin", who).status == 403
    assert reveal(bench, "input.order").status == 422
    assert bench.get("/audit?kind=revealed")["total"] == 0

    revision = bench.run()["revision"]
    assert reveal(bench, "input.pin", "auditor:admin").json["value"] == 7391
    assert reveal(bench, "reason", step="book").json["text"] == "card_declined: 4929 is bad"
    after = bench.step("r/book")
    assert [entry["text"] for entry in after["timeline"][-2:]] == [
        "auditor revealed input.pin of the run.",
        "admin revealed reason of step book.",
    ]
    assert (bench.run()["revision"], after["revision"]) == (revision, before["revision"])
    assert after["evidence"] == before["evidence"]
    entry = bench.get("/audit?kind=revealed")["items"][-1]
    assert (entry["actor"], entry["text"]) == (
        "auditor",
        "The sensitive input.pin of r was revealed.",
    )


def test_a_revision_keeps_what_it_could_not_see(bench, destination):
    shown = begin(bench, destination)["evidence"]["intent"]["input"]
    unchanged = {name: shown[name] for name in REVISABLE["revisable"]}
    assert bench.try_to("revise", "r/book", input=unchanged).status == 422
    for copied in ({"people": shown["people"] * 2}, {"amount": MASK}, {"pin": f"{MASK}1"}):
        refusal = bench.try_to("revise", "r/book", input=copied)
        assert "stands for a hidden value" in refusal.json["detail"]
    assert "7392" not in bench.try_to("revise", "r/book", input={"pin": "7392"}).text

    other = {**unchanged, "amount": 6, "card": {"number": MASK, "brand": "amex"}}
    bench.act("revise", "r/book", input=other)
    bench.work()
    # A right guess is a change like any other, and is not told apart by a refusal.
    bench.act("revise", "r/book", input={"pin": 7391})
    bench.work()
    bench.act("revise", "r/book", input={"pin": 802461})
    bench.work()
    revised = {**GIVEN, "amount": 6, "card": {**CARD, "brand": "amex"}}
    sent = [each.json for each in destination.received]
    assert sent == [GIVEN, revised, revised, {**revised, "pin": 802461}]
    assert "802461" not in json.dumps(bench.step("r/book")["evidence"])
    assert reveal(bench, "input.pin", step="book").json["value"] == 802461
    assert MASK.encode() not in bench.stored()


def test_a_masked_input_cannot_start_a_run(bench, destination):
    begin(bench, destination)
    copied = {"id": "again", "workflow": "w", "input": {**GIVEN, "mail": MASK}}
    assert "stands for a hidden value" in bench.api("POST", "/runs", copied).json["detail"]
    with closing(Terminal(bench)) as terminal:
        done = terminal("start", "w", "--input", "-", typed=json.dumps(GIVEN))
    assert "Pass --id" in done.output
    assert bench.get("/runs")["total"] == 1


def test_stand_ins_serve_in_commands_and_guesses_do_not(bench, destination):
    begin(bench, destination, hang_up)
    receipt = bench.receipt("r/book", reference="for-oluwaseun")
    guess = bench.try_to(
        "attach_receipt", "r/book", **receipt | {"input_digest": values.digest(GIVEN)}
    )
    assert [*guess.json["errors"]] == ["input_digest"]
    bench.act("attach_receipt", "r/book", **receipt)
    [stand_in] = bench.step("r/book")["references"]
    assert stand_in.startswith("[sensitive ")
    assert bench.try_to("withdraw", "r/book", reference="for-oluwaseun", reason="x").status == 422
    destination.on("POST /cancel", created())
    bench.act("withdraw", "r/book", reference=stand_in, reason="Not wanted.")
    bench.work()
    assert destination.got("POST /cancel")[0].json == {"booking": "for-oluwaseun"}


def test_a_mark_outlives_its_field_and_its_workflow(bench, destination):
    begin(bench, destination, workflow={"input": sensitive.SCHEMA})

    def pin_under(definitions):
        return bench.define(definitions).run()["input"]["pin"]

    assert pin_under(one_step(workflow=MARKED)) == MASK
    assert pin_under(one_step(workflow={"input": {"required": ["code"]}})) == MASK
    assert pin_under(json.dumps({"adapters": {"book": adapter("book")}})) == MASK
    assert pin_under(one_step(workflow={"input": sensitive.SCHEMA})) == 7391


def test_only_the_job_that_made_the_call_is_told_its_result(bench):
    bench.define(guarded(MARKED))
    job = Delivery(bench, "job:operator", workflow="w", input=GIVEN)
    assert job.answer["call"]["input"] == GIVEN
    job.report("succeeded", reference="b-1", result={"id": "b-1", "pin": 7391})
    for who, pin in (("job:operator", 7391), ("other:admin", MASK)):
        assert Delivery(bench, who, step="book").answer["result"] == {"id": "b-1", "pin": pin}


def test_only_an_output_that_was_made_from_a_value_is_withheld(bench, destination):
    destination.on("POST /make", lambda request: reply(200, request.body))
    maker = {"effect": "a file", "mode": "compute", "http": adapter("make")["http"]}
    steps = {"plain": {"adapter": "make", "input": "{{ input.order }}"}, "all": {"adapter": "make"}}
    bench.define(document({"make": maker}, steps, MARKED)).start("w", input=GIVEN)
    bench.work()
    assert bench.get("/runs/r/steps/plain/artifact") == "o-1"
    assert bench.api("GET", "/runs/r/steps/all/artifact").status == 403
    output = reveal(bench, "output", step="all").json["value"]
    assert json.loads(base64.b64decode(output["base64"])) == GIVEN


def test_no_respelling_of_a_value_is_shown():
    chance = random.Random(9)
    for _ in range(300):
        alphabet = chance.choice(
            [string.digits, string.ascii_letters, string.hexdigits, "äöüßñ字語"]
        )
        value = "".join(chance.choices(alphabet, k=chance.randrange(12, 40)))
        echoes, start = LeakFilter([{"deep": [value]}]), chance.randrange(len(value) - 8)
        raw, part = value.encode(), value[start : start + 8]
        for spelling in (
            value,
            value.upper(),
            part,
            raw.hex(),
            base64.b64encode(b"x:" + raw).decode(),
        ):
            assert echoes.text(f"({spelling}): no") == f"({MASK}): no"
            assert echoes.is_in(f"ref-{spelling}")
        assert not echoes.is_in("ch_3MqLx82eZvKYlo2C")


def test_a_reference_can_be_revealed_once_the_values_are_removed(bench, destination):
    destination.on("POST /book", created("for-oluwaseun"))
    marked = json.loads(one_step(workflow=MARKED, result="{{ reply.json }}"))
    bench.define(json.dumps({**marked, "retention": {"after": "30d"}})).start("w", input=GIVEN)
    bench.work(31 * 86400)
    Purger(bench.engine).advance()
    assert (bench.run()["input"], bench.step("r/book")["sensitive"]) == (None, ["references"])
    assert "oluwaseun" not in json.dumps([bench.run(), bench.step("r/book"), bench.get("/steps")])
    assert bench.count("query=oluwaseun") == 0
    assert reveal(bench, "references", step="book").json["value"] == "for-oluwaseun"
    assert verify(bench.engine).differences == []
