"""Each awkward value in each path, query, header, body and form field, on both databases."""

import functools
import itertools
import json
import re
from urllib.parse import quote

import jsonschema
import pytest

from app.api import passwords
from app.policy.model.enums import Role
from app.web.app import create_app
from app.web.first_admin import first_admin_link
from app.web.sign_in import single_use_link
from tests.support.calls import iso
from tests.support.destination import hang_up, reply
from tests.support.seeded import NAMES, seed

pytestmark = pytest.mark.both_databases

TEXTS = ["a\0b", "\ud800", "9" * 4400, "0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"]
NOT_TEXTS = [str(2**31), "9" * 400, "1e999999", "NaN", "null", '[["\\u0000"]]', '{"\\ud800": 1}']
JSON = [*map(json.dumps, TEXTS), *NOT_TEXTS]
IN_URLS = [quote(text, errors="surrogatepass") for text in TEXTS]
IN_URLS += ["%ff", "%25_%5C'", "", str(2**31), str(2**63), "nan", "3650d"]


class Api:
    def __init__(self, bench):
        self.bench, self.described, self.asked = bench, bench.get("/openapi.json"), 0

    def operations(self):
        for path, methods in self.described["paths"].items():
            for method in methods.keys() - {"parameters"}:
                yield path, method, methods[method]

    def ask(self, path, method, names=NAMES, query="", body=None, **headers):
        """The answer must be no failure, and as the description says."""
        target = f"{path.format(**names)}?{query}"
        headers["Authorization"] = f"Bearer {self.bench.token('admin')}"
        reply = self.bench.client.open(target, method=method, data=body, headers=headers)
        about = f"{method} {target[:200]} {(body or '')[:600]}: {reply.text[:300]}"
        assert reply.status_code < 500, about
        responses = self.described["paths"][path][method]["responses"]
        said = responses.get(str(reply.status_code), responses["default"])
        shared = self.described["components"]["responses"]
        content = (shared[said["$ref"].rpartition("/")[2]] if "$ref" in said else said)["content"]
        assert reply.mimetype in content, about
        if reply.is_json:
            self._validator(json.dumps(content[reply.mimetype]["schema"])).validate(reply.json)
        self.asked += 1
        return reply

    @functools.cache  # noqa: B019
    def _validator(self, schema):
        return jsonschema.Draft202012Validator({**self.described, **json.loads(schema)})

    def fields_of(self, operation):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        name = body and body["schema"]["$ref"].rpartition("/")[2]
        return self.described["components"]["schemas"][name] if name else {"properties": {}}


@pytest.fixture
def api(bench, destination):
    return Api(seed(bench, destination))


def test_paths_queries_and_headers(api):
    tried = set()
    for path, method, operation in api.operations():
        body = '{"id": "b", "action": "retry"}' if path.endswith("bulk-actions") else None
        for name in re.findall(r"{(\w+)}", path):
            for value in IN_URLS[:3]:
                api.ask(path, method, {**NAMES, name: value})
        for given in operation.get("parameters", ()):
            # Several routes share the filters, and one of them is enough for each.
            if given["in"] == "query" and given["name"] not in tried:
                tried.add(given["name"])
                for value in IN_URLS:
                    api.ask(path, method, query=f"{given['name']}={value}", body=body)
            elif given["in"] == "header":
                for value in ("a\0b", "\xff", "9" * 4400, "nan"):
                    api.ask(path, method, body='{"workflow": "w"}', **{given["name"]: value})
    assert api.asked > 500


def test_body_fields(api, destination):
    bench, accepted, numbers = api.bench, set(), itertools.count()
    sound = {
        **bench.receipt("doubt/book", reference="x-2"),
        "workflow": "w",
        "input": {"amount": 1},
        "proceed": True,
        "text": "A note.",
        "action": "retry",
        "run": "doubt",
        "outcome": "succeeded",
        "runs": [],
    }

    def open_to(action):
        """A step that the action can be taken on, so that a value gets as far as it can."""
        destination.on(
            "POST /book", reply(422, {"error": "No."}) if action == "revise" else hang_up
        )
        run = bench.start("w", f"run-{next(numbers)}", {"amount": 5})["id"]
        bench.work(5)
        sound["observed_at"] = iso(bench.now())
        sound["reference"] = run
        return {**NAMES, "run_id": run, "revision": bench.step(f"{run}/book")["revision"]}

    for path, method, operation in api.operations():
        if not (schema := api.fields_of(operation))["properties"]:
            continue
        action = path.partition("/actions/")[2]
        names = open_to(action)
        for name in schema["properties"]:
            # Most actions share these. One of them is enough.
            is_shared = name in ("operation_id", "revision", "reason")
            if is_shared and action not in ("", "check"):
                continue
            for value in JSON:
                fresh = f"id-{api.asked}"
                known = {**sound, "id": fresh, "operation_id": fresh, "revision": names["revision"]}
                body = {each: known[each] for each in schema["properties"] if each in known}
                body[name] = {"amount": "HERE"} if name == "input" else "HERE"
                text = json.dumps(body).replace('"HERE"', value)
                if api.ask(path, method, names, body=text).status_code < 300:
                    accepted.add(action)
                    names = open_to(action) if action else names
    assert api.asked > 500
    assert accepted >= {"", "check", "revise", "attach_receipt"}
    bench.work(60)
    # Whatever was taken in can be read again.
    for path, method, _ in api.operations():
        if method == "get":
            api.ask(path, method)


def test_pages_and_forms_of_the_console(bench, destination, monkeypatch):
    quick = functools.partial(passwords.generate_password_hash, method="pbkdf2:sha256:1")
    monkeypatch.setattr(passwords, "generate_password_hash", quick)
    app = create_app(bench.engine)
    browser = app.test_client()

    def ask(target, form=None):
        kind = "application/x-www-form-urlencoded"
        reply = browser.post(target, data=form, content_type=kind) if form else browser.get(target)
        assert reply.status_code < 500, f"{target[:200]} {(form or '')[:300]}"
        return reply

    first = first_admin_link(bench.engine, "")
    token = re.search(r'name="csrf_token" value="(.*?)"', ask(first).text)[1]
    for target in (first, "/sign-in"):
        for name in ("name", "password", "csrf_token"):
            for value in IN_URLS:
                form = {"csrf_token": token, "name": "on-call", "password": "p" * 20, name: value}
                sent = "&".join(map("=".join, form.items()))
                assert ask(f"{target}?next={value}", sent).status_code in (403, 422)
                bench.time += 60 * (target != first) * 20  # Past the limit on wrong attempts.

    seed(bench, destination)
    ask(single_use_link(bench.engine, "", "on-call", Role.ADMIN))
    assert ask("/worklist").status_code == 200
    names = {**NAMES, "run": "doubt", "step": "book", "workflow": "w"}
    for rule in app.url_map.iter_rules():
        if "GET" not in rule.methods or rule.rule.startswith(("/api/", "/readyz")):
            continue
        path = re.sub(r"<(?:[^>]*:)?(\w+)>", r"{\1}", re.sub(r"<any\((\w+).*?>", r"\1", rule.rule))
        known = dict.fromkeys(rule.arguments, "x") | names
        for value in IN_URLS[:4]:
            for name in rule.arguments:
                ask(path.format(**{**known, name: value}))
        for value in IN_URLS[:2]:
            ask(f"{path.format(**known)}?next={value}&query={value}")
