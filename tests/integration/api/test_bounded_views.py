"""A long timeline and a page of large runs are bounded, and nothing is lost by it."""

import json
import tracemalloc

from app.api.projections import timeline_page
from app.api.views import run_pages
from tests.support.definitions import one_step, progress
from tests.support.destination import created, reply


def test_a_long_timeline_leaves_out_only_routine_events(bench, destination, monkeypatch):
    monkeypatch.setattr(timeline_page, "LENGTH", 10)
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", *[reply(200, {"status": s}) for s in ["open"] * 20 + ["done"]])
    bench.define(one_step(progress=progress())).start("w")
    bench.work(100)
    assert bench.api("POST", "/runs/r/steps/book/notes", {"text": "Slow."}).status == 201
    bench.work(3600)

    export = bench.client.get(
        "/api/v1/export", headers={"Authorization": f"Bearer {bench.token('admin')}"}
    )
    whole = json.loads(export.text.splitlines()[1])
    assert len(whole["attempts"]) == 22
    pages = [bench.step("r/book")]
    while before := pages[-1]["left_out"]["before"]:
        pages.append(bench.get(f"/runs/r/steps/book?before={before}"))
    assert [page["left_out"]["earlier"] for page in pages] == [30, 20, 10, 0]
    for page in pages:
        assert len(page["timeline"]) == len(whole["timeline"]) - 30
        assert len(page["attempts"]) == len(page["evidence"]["requests"]) == 7
        assert page["evidence"]["receipts"] == whole["evidence"]["receipts"]
        assert page["justified_by"] in [entry["id"] for entry in page["timeline"]]
        assert any("Slow." in entry["text"] for entry in page["timeline"])
    seen = {entry["id"] for page in pages for entry in page["timeline"]}
    assert seen == {entry["id"] for entry in whole["timeline"]}


def test_notes_are_paged_and_either_cursor_reaches_them_all(bench, destination, monkeypatch):
    monkeypatch.setattr(timeline_page, "LENGTH", 6)
    monkeypatch.setattr(timeline_page, "NOTES", 4)
    destination.on("POST /book", created())
    destination.on("GET /book/x-1", reply(200, {"status": "open"}))
    bench.define(one_step(progress=progress())).start("w")
    texts = [f"Note {number}." for number in range(18)]
    for number, text in enumerate(texts):
        assert bench.api("POST", "/runs/r/steps/book/notes", {"text": text}).status == 201
        bench.work(200 if number in (3, 17) else 0)

    latest = bench.step("r/book")
    assert [note["text"] for note in latest["notes"]] == texts[-4:]
    assert latest["notes_left_out"]["earlier"] == 14
    export = bench.client.get(
        "/api/v1/export", headers={"Authorization": f"Bearer {bench.token('admin')}"}
    )
    whole = json.loads(export.text.splitlines()[1])
    assert [note["text"] for note in whole["notes"]] == texts
    for cursor, listed in (("notes_left_out", "notes"), ("left_out", "timeline")):
        pages = [latest]
        while before := pages[-1][cursor]["before"]:
            pages.append(bench.get(f"/runs/r/steps/book?before={before}"))
        seen = {entry["id"] for page in pages for entry in page[listed]}
        assert seen == {entry["id"] for entry in whole[listed]}
        for page in pages:
            assert sum("noted:" in entry["text"] for entry in page["timeline"]) <= 4
            left_out = page[cursor]["earlier"] + page[cursor]["later"]
            assert len(page[listed]) + left_out == len(whole[listed])


def test_a_page_of_large_runs_is_whole_and_never_held_at_once(bench, monkeypatch):
    monkeypatch.setattr(run_pages, "PART_BYTES", 300_000)
    bench.define(one_step())
    given = [{"id": f"r{n}", "workflow": "w", "input": {"x": "y" * 100_000}} for n in range(40)]
    assert bench.api("POST", "/run-batches", {"runs": given}).status == 201
    page = bench.get("/runs?offset=1")
    assert [(run["id"], run["input"]) for run in page.pop("items")] == [
        (run["id"], run["input"]) for run in given[-2::-1]
    ]
    assert page == {"count": 39, "total": 40, "offset": 1, "limit": 100}
    assert bench.api("GET", "/runs?limit=1").headers["ETag"]

    headers = {"Authorization": f"Bearer {bench.token('admin')}"}
    tracemalloc.start()
    size = sum(map(len, bench.client.get("/api/v1/runs", headers=headers).response))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 2
