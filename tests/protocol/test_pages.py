"""The examples on the pages about the protocol and the TypeScript client."""

import json
import re
from http import HTTPStatus

import pytest

from app.policy.classify.external import CODES
from app.policy.rules.external_jobs import GuardVerdict
from tests.integration.manual.pages import PAGES, blocks
from tests.protocol.node import PACKAGE, TOGETHER, run, type_check
from tests.support.destination import created, hang_up, reply

pytestmark = TOGETHER
PROTOCOL, GUIDE = "docs/reference/protocol.md", "docs/build/typescript.md"
_EXCHANGE = re.compile(r"(\w+) (\S+)\n(.*?)\n(?:(\{.*\})\n\n)?HTTP/1.1 (.*?)\n\n(.*)", re.DOTALL)
# These differ from store to store, or from moment to moment.
_VARYING = r"(?<=-v1\.)\w{10}|[0-9a-f-]{36}|\d{4}-\d\d-\d\dT[\d:.]+Z"


def assert_shown(shown, found):
    if isinstance(shown, dict):
        is_partial = shown.pop("…", False)
        assert {*shown} < {*found} if is_partial else {*shown} == {*found}
        for name in shown:
            assert_shown(shown[name], found[name])
    elif isinstance(shown, list):
        for pair in zip(shown, found, strict=True):
            assert_shown(*pair)
    elif isinstance(shown, str):
        assert re.sub(_VARYING, "*", shown) == re.sub(_VARYING, "*", found)
    else:
        assert found == (pytest.approx(shown, abs=0.1) if isinstance(shown, float) else shown)


def test_each_exchange_is_what_the_server_says(bench):
    [definitions] = blocks(PROTOCOL, "yaml")
    bench.define(definitions)
    exchanges = [_EXCHANGE.fullmatch(each).groups() for each in blocks(PROTOCOL, "http")]
    assert len(exchanges) == PAGES[PROTOCOL].count("HTTP/1.1") > 0
    for method, path, _, body, status, shown in exchanges:
        answer = bench.api(method, path.removeprefix("/api/v1"), body and body.encode(), "operator")
        assert status == f"{answer.status} {HTTPStatus(answer.status).phrase}"
        assert_shown(json.loads(shown.replace("…", '"…": true')), answer.json)


def test_spellings_of_a_number_count_as_the_page_says(bench):
    bench.define(blocks(PROTOCOL, "yaml")[0])
    body = b'{"id": "%s", "workflow": "order", "input": {"amount": %s}}'
    starts = [(b"a", b"1"), (b"a", b"1.0"), (b"b", b"19.9"), (b"b", b"19.90")]
    statuses = [bench.api("POST", "/runs", body % each).status for each in starts]
    assert statuses == [201, 409, 201, 200]


def test_tables_list_every_verdict_and_outcome():
    rows = re.findall(r"^\| `(\w+)` \|", PAGES[PROTOCOL], re.MULTILINE)
    assert rows == ["verdict", *GuardVerdict, "outcome", *CODES]


def test_guide_names_the_tarball_and_every_option(application):
    version = json.loads((PACKAGE / "package.json").read_text())["version"]
    assert f"counterfoil-client-{version}.tgz" in PAGES[GUIDE]
    rows = re.findall(r"^\| `[\w ]+\(.*options\)` \| (.*) \|", PAGES[GUIDE], re.MULTILINE)
    checked = re.findall(r"only\(options, (.*)\);", (PACKAGE / "src/client.ts").read_text())
    assert sorted(re.findall(r"`(\w+)`", each) for each in rows) == sorted(
        json.loads(f"[{each}]") for each in checked
    )


USE_OF_GUIDE = """
const ends: unknown[] = [await chargeOrder(1, 1200), await chargeOrder(1, 1200)];
for (const order of [2, 3, 4, 4]) ends.push(await handleJob(order, 5).catch((error) => error.name));
ends.push(await placeOrder(5), stringifyJson(same));
console.log(JSON.stringify(ends));
"""
USE_OF_README = """
const payments = {
  charge: async (amount: number, options: { key: string; signal: AbortSignal }) => ({
    id: `${amount} under ${options.key}`,
  }),
};
%s
console.log(receipt.reference);
"""


def test_typescript_examples_compile_and_run(application, settings, destination):
    [readme] = re.findall(r"```ts\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)
    (application / "readme.mts").write_text(USE_OF_README % readme)
    (application / "guide.mts").write_text("\n".join([*blocks(GUIDE, "ts"), USE_OF_GUIDE]))
    type_check(application, "readme.mts", "guide.mts")
    assert run(application, "node", "readme.mjs", **settings).startswith("1200 under order-17.pay")

    limited = reply(429, **{"Retry-After": "7200"})
    destination.on("POST /charges", created("ch-1"), reply(402), limited, hang_up)
    output = run(application, "node", "guide.mjs", **settings, PAYMENTS_URL=destination.url)
    first, again, declined, waiting, lost, after_lost, is_fulfilled, exact = json.loads(output)
    assert (first, again, declined) == ("ch-1", "ch-1", {"declined": "The card was declined."})
    assert 3_600_000 < waiting["retryInMs"] <= 7_200_001
    assert (lost, after_lost, is_fulfilled) == ("TypeError", {"needsReview": "order-4"}, True)
    assert exact == '{"account":9007199254740993,"rate":1.234567890123456789,"fee":19.9}'
    assert [each.json["amount"] for each in destination.received] == [1200, 5, 5, 5]
