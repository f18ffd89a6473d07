"""Lists, sentences and the brief view of a run that has many items."""

from tests.support.calls import action
from tests.support.flows import APPROVAL, PAY, REFUSED, RESERVE, flow, lines, signal

WRAP = {"when": "{{ input.get('gift', false) }}", "adapter": "deliver"}
STEPS = {"reserve": RESERVE, "wrap": WRAP, "ok": APPROVAL, "pay": PAY}


def test_lists_show_the_items_and_not_their_step(bench, ledger):
    bench.define(flow({"reserve": RESERVE, "later": RESERVE}))
    bench.start("w", input=lines(2))

    def names(query=""):
        return sorted(step["name"] for step in bench.get(f"/steps?{query}")["items"])

    assert names() == ["later", "reserve.1", "reserve.2"]
    assert names("state=pending") == ["later"]
    bench.work()
    assert names() == ["later.1", "later.2", "reserve.1", "reserve.2"]
    assert names("query=reserve") == ["reserve.1", "reserve.2"]
    exported = bench.client.get(
        "/api/v1/export?format=jsonl", headers={"Authorization": f"Bearer {bench.token('admin')}"}
    )
    assert exported.text.count('{"type":"step"') == 4


def test_sentences_count_items_and_leave_out_what_sends_nothing(bench, ledger):
    bench.define(flow(STEPS, {"confirm_within": "1h"}))
    confirming = action(bench.start("w", input=lines(30)), "confirm")["will"]
    assert "for each item" in confirming[0]
    assert "(if it is needed)" in confirming[0]
    assert confirming[1] == "On the way, it waits for the signal “approved”."
    bench.act("confirm", "r")
    run = bench.run()
    assert "for 30 items" in action(run, "stop")["will"][0]
    assert len(run["keeps_open"]) == 6
    assert "27 more steps" in str(run["keeps_open"])
    bench.work()
    signal(bench)
    stopping = action(bench.run(), "stop")["will"]
    assert len(stopping) == 3
    assert stopping[1].startswith("All 30 items: ")
    assert len(bench.run()["plain"]["steps"]) == 4


def test_the_brief_view_reaches_every_item_and_leads_with_trouble(bench, ledger, destination):
    bench.define(flow(STEPS))
    bench.start("w", input=lines(110), who="initiator")
    bench.record(bench.send(bench.claim()))
    destination.on("POST /hold", REFUSED)
    bench.record(bench.send(bench.claim()[:2]))

    def brief(query="", **more):
        return bench.api("GET", f"/runs/r?brief=true&{query}", **more)

    first = brief()
    group = first.json["outline"]["groups"][0]
    assert (group["counts"][0]["headline"], group["counts"][0]["count"]) == ("Rejected", 2)
    assert [bench.step(f"r/{name}")["dead"] for name in group["first"]] == [True, True]
    pages = [brief(f"list=reserve&page={page + 1}").json for page in range(group["pages"])]
    others = [name for page in pages for name in page["outline"]["groups"][0]["others"]]
    assert sorted([*group["first"], *others]) == sorted(f"reserve.{n + 1}" for n in range(110))
    assert len(first.json["steps"]) < 50 < 110 < len(bench.run()["steps"])
    assert "outline" not in brief(who="initiator").json

    unchanged = {"If-None-Match": first.headers["ETag"]}
    assert brief(**unchanged).status == 304
    assert brief(who="other:initiator", **{"If-None-Match": "*"}).status == 404
    bench.act("stop", "r")
    assert brief(**unchanged).status == 200


def test_a_diagram_writes_out_the_needs_that_its_arrows_do_not_show(bench):
    needs = {"a": [], "b": ["a"], "c": ["a"], "d": ["b"], "e": ["a", "c", "d"]}
    bench.define(flow({name: {"adapter": "pay", "needs": of} for name, of in needs.items()}))
    stages = bench.get("/definitions")["workflows"][0]["diagram"]["stages"]
    assert [[node["note"] for node in stage["nodes"]] for stage in stages] == [
        ["Calls pay"],
        ["Calls pay", "Calls pay"],
        ["Calls pay\nAfter b"],
        ["Calls pay\nAfter c and d"],
    ]
