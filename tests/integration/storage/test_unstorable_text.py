"""Case 9: a NUL or a lone surrogate, wherever text comes in, on both databases."""

from urllib.parse import quote

import pytest

from tests.support.definitions import one_step
from tests.support.destination import reply

pytestmark = [
    pytest.mark.both_databases,
    pytest.mark.parametrize(
        ("odd", "escaped"), [("a\0b", "a\\u0000b"), ("a\ud800b", "a\\ud800b")], ids=["NUL", "half"]
    ),
]


def is_refused(answer, field):
    assert answer.status < 300 or answer.status == 422, answer.text
    assert answer.status < 300 or any(name.startswith(field) for name in answer.json["errors"])
    return answer.status == 422


def test_case_9_input_is_kept_exactly_or_refused_by_field(bench, destination, odd, escaped):
    bench.define(one_step())
    for run, given in (("value", {"memo": odd}), ("name", {odd: 1})):
        answer = bench.api("POST", "/runs", {"id": run, "workflow": "w", "input": given})
        if not is_refused(answer, "input"):
            bench.work()
            assert bench.run(run)["input"] == destination.received[-1].json == given
    for field in ("id", "workflow"):
        assert is_refused(
            bench.api("POST", "/runs", {"id": "r", "workflow": "w", field: odd}), field
        )


def test_case_9_reply_is_stored_and_shown_with_visible_escapes(bench, destination, odd, escaped):
    destination.on("POST /book", reply(422, {"error": odd}), reply(201, {"id": odd}))
    bench.define(one_step()).start("w")
    bench.work()
    assert bench.step("r/book")["state"] == "rejected"
    [row] = bench.get("/steps?state=rejected")["items"]
    assert escaped in row["reason"]
    bench.act("revise", "r/book", input={"amount": 1})
    bench.work()
    assert bench.step("r/book")["references"] == [escaped]
    assert bench.count(f"query={quote(escaped)}") == 1


def test_case_9_what_people_type_is_kept_or_refused_by_field(bench, destination, odd, escaped):
    destination.on("POST /book", reply(503))
    bench.define(one_step()).start("w")
    bench.work(60)
    if not is_refused(bench.api("POST", "/runs/r/steps/book/notes", {"text": odd}), "text"):
        assert bench.step("r/book")["notes"][0]["text"] in (odd, escaped)
    is_refused(bench.api("PUT", "/pauses/adapter/book", {"reason": odd}), "reason")
    assert is_refused(bench.try_to("stop", "r", operation_id=odd), "operation_id")
    for field in ("source", "reason", "reference"):
        bench.start("w", field)
        bench.api("DELETE", "/pauses/adapter/book")
        bench.work(60)
        fields = bench.receipt(f"{field}/book", **{"reference": field, field: odd})
        if not is_refused(bench.try_to("attach_receipt", f"{field}/book", **fields), field):
            assert bench.step(f"{field}/book")["ending"]


def test_case_9_no_filter_or_path_fails_on_it(bench, odd, escaped):
    bench.define(one_step()).start("w")
    written, asked = quote(odd, errors="surrogatepass"), 0
    for path, methods in bench.get("/openapi.json")["paths"].items():
        path = path.removeprefix("/api/v1")
        if "{" not in path:
            names = [each["name"] for each in methods.get("get", {}).get("parameters", ())]
            targets = [("GET", f"{path}?{name}={written}") for name in names]
        else:
            parts = path.replace("{kind}", "adapter").split("/")
            filled = "/".join(written if "{" in part else part for part in parts)
            targets = [(method.upper(), filled) for method in methods if method != "parameters"]
        for method, target in targets:
            answer = bench.client.open(
                f"/api/v1{target}",
                method=method,
                json=None if method == "GET" else {},
                headers={"Authorization": f"Bearer {bench.token('admin')}"},
                buffered=True,
            )
            assert answer.status_code < 500, target
            asked += 1
    assert asked > 50
