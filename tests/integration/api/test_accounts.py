"""Admins manage accounts, invitations and tokens, and people change their own passwords."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from click.testing import CliRunner

from app.api import passwords
from app.cli.main import counterfoil
from app.policy.model.enums import Role
from app.policy.sign_in import LINK_LASTS
from app.storage import tables
from app.storage.accounts import accounts
from app.web.app import create_app
from tests.support.definitions import one_step
from tests.support.people import Person
from tests.support.terminal import Terminal

PASSWORD, OTHER = "a long enough password", "another long password"
both_databases = pytest.mark.both_databases


@pytest.fixture(autouse=True)
def _cheap_hashes(monkeypatch):
    cheap = partial(passwords.generate_password_hash, method="scrypt:128:8:1")
    monkeypatch.setattr(passwords, "generate_password_hash", cheap)


@pytest.fixture
def app(bench):
    return create_app(bench.define(one_step()).engine)


def create(bench, name, role="operator", **password):
    answer = bench.api("POST", "/accounts", {"name": name, "role": role, **password})
    assert answer.status == 201, answer.text
    return answer.json["link"]


def signed_in(app, name, password=PASSWORD):
    person = Person(app)
    assert person.sign_in(name, password).status_code == 303
    return person


def follow(person, link, password=None, name="pat"):
    typed = {"name": name, "password": password, "again": password} if password else {}
    return person.send("POST", "/invitation", data={"secret": link.partition("#")[2], **typed})


def kinds(bench, name):
    return [each["kind"] for each in bench.get(f"/audit?name={name}")["items"]][::-1]


def local(bench, *arguments, typed=None, **environment):
    return CliRunner().invoke(
        counterfoil, [*arguments, "--database", bench.database], typed, env=environment
    )


@both_databases
def test_invitation_survives_being_opened_and_sets_a_password_once(bench, app):
    link, pat = create(bench, "pat"), Person(app)
    address, _, secret = link.partition("#")
    assert address == "http://localhost/invitation"
    for _ in range(2):
        page = follow(Person(app), link)
        assert ("<bdi>pat</bdi>" in page.text, page.headers["Cache-Control"]) == (True, "no-store")
    assert Person(app).get(f"/sign-in/{secret}").status_code == 410
    assert follow(pat, link, "short").status_code == 422
    assert follow(pat, link, PASSWORD).status_code == 303
    assert pat.who() == ("pat", "operator")

    late = Person(app)
    assert [follow(late, link, typed).status_code for typed in (None, OTHER)] == [410, 410]
    assert late.who() is None
    assert kinds(bench, "pat")[:4] == ["account_created", "invited", "password_set", "signed_in"]
    kept = bench.stored() + bench.api("GET", "/accounts").text.encode()
    assert not any(each.encode() in kept for each in (secret, PASSWORD))
    assert "scrypt" not in bench.api("GET", "/accounts").text


@both_databases
def test_of_two_who_use_a_link_at_once_only_a_double_click_gets_in_twice(bench, app):
    for name, typed, statuses in (("pat", PASSWORD, [303, 303]), ("sam", OTHER, [303, 410])):
        link = create(bench, name)
        with ThreadPoolExecutor() as pool:
            sent = [pool.submit(follow, Person(app), link, it, name) for it in (PASSWORD, typed)]
        assert sorted(each.result().status_code for each in sent) == statuses
        assert kinds(bench, name).count("password_set") == 1


@both_databases
def test_link_ends_by_time_and_by_each_change_that_should_end_it(bench, app):
    def restore():
        since = ("--since", "2020-01-01T00:00:00Z")
        done = local(bench, "restore", "--in-place", *since, "--keep-access")
        assert done.exit_code == 0, done.output

    def call(part, *methods, body=None):
        for method in methods:
            assert bench.api(method, f"/accounts/pat/{part}", body).status < 300

    create(bench, "pat")
    for end in (
        partial(bench.wait, LINK_LASTS),
        partial(call, "invitation", "POST"),
        partial(call, "invitation", "DELETE"),
        partial(call, "disabled", "PUT", "DELETE"),
        partial(call, "password", "PUT", body={"password": OTHER}),
        restore,
    ):
        link = bench.api("POST", "/accounts/pat/invitation").json["link"]
        assert follow(Person(app), link).status_code == 200
        end()
        assert follow(Person(app), link, PASSWORD).status_code == 410, end
    assert kinds(bench, "pat").count("invitation_cancelled") == 1


def test_held_copy_of_a_store_accepts_no_invitation(bench, app):
    link = create(bench, "pat")
    with bench.engine.store.write() as conn:
        conn.execute(tables.store.update().values(copied_at=bench.time, stamp="copied"))
    assert follow(Person(app), link, PASSWORD).status_code == 410
    assert bench.api("POST", "/accounts/pat/invitation").json["code"] == "store_copied"


def test_reset_keeps_the_old_password_until_it_is_used_and_then_ends_every_sign_in(bench, app):
    create(bench, "pat", password=PASSWORD)
    link = bench.api("POST", "/accounts/pat/invitation").json["link"]
    earlier = signed_in(app, "pat")
    follow(Person(app), link, OTHER)
    assert earlier.who() is None
    assert [Person(app).sign_in("pat", it).status_code for it in (PASSWORD, OTHER)] == [422, 303]


@both_databases
def test_own_password_needs_the_old_one_and_ends_the_other_sign_ins(bench, app):
    def change(old, again=OTHER):
        form = {"old": old, "password": OTHER, "again": again}
        return here.send("POST", "/password", data=form).status_code

    create(bench, "pat", "viewer", password=PASSWORD)
    here, elsewhere = signed_in(app, "pat"), signed_in(app, "pat")
    assert (change("wrong"), change(PASSWORD, again="a slip")) == (422, 422)
    assert elsewhere.who()
    assert change(PASSWORD) == 303
    assert (here.who(), elsewhere.who()) == (("pat", "viewer"), None)
    assert kinds(bench, "pat")[-2:] == ["password_change_refused", "password_set"]
    signed_in(app, "pat", OTHER)
    assert [change("guess") for _ in range(5)] + [change(OTHER)] == [422] * 5 + [429]


def test_signed_in_admin_cannot_replace_their_own_password_without_the_old_one(bench, app):
    create(bench, "pat", "admin", password=PASSWORD)
    pat = signed_in(app, "pat")
    for method, path, body in (
        ("PUT", "/pat/password", {"password": OTHER}),
        ("POST", "/pat/invitation", {}),
        ("POST", "", {"name": "pat", "role": "admin", "password": OTHER}),
        ("POST", "", {"name": "pat", "role": "admin"}),
    ):
        assert pat.send(method, f"/api/v1/accounts{path}", json=body).status_code == 409


@both_databases
def test_last_admin_stays_and_two_cannot_remove_each_other(bench, app):
    own_token = {"name_or_id": "admin"}
    assert bench.api("POST", "/token-revocations", own_token).json["code"] == "change_refused"
    assert bench.api("PUT", "/accounts/admin/disabled").status == 409

    create(bench, "pat", "admin", password=PASSWORD)
    link, before = create(bench, "sam", "admin"), kinds(bench, "pat")
    assert bench.api("PUT", "/accounts/pat/role", {"role": "operator"}).status == 409
    assert bench.api("PUT", "/accounts/pat/disabled").status == 409
    assert kinds(bench, "pat") == before

    follow(Person(app), link, PASSWORD, "sam")
    with ThreadPoolExecutor() as pool:
        demoting = pool.submit(bench.api, "PUT", "/accounts/pat/role", {"role": "viewer"})
        disabling = pool.submit(bench.api, "PUT", "/accounts/sam/disabled")
    assert sorted(each.result().status for each in (demoting, disabling)) == [200, 409]
    assert bench.api("POST", "/token-revocations", own_token).json == {"count": 1}
    assert [local(bench, "user", "disable", name).exit_code for name in ("pat", "sam")] == [0, 0]


def test_account_from_the_provider_can_only_be_disabled(bench, app):
    with bench.engine.store.write() as conn:
        accounts.create(conn, "operator", Role.OPERATOR, bench.time, "provider:oidc", "issuer 1")
    for method, path, body in (
        ("PUT", "/operator/role", {"role": "admin"}),
        ("PUT", "/operator/password", {"password": PASSWORD}),
        ("POST", "/operator/invitation", None),
        ("POST", "", {"name": "operator", "role": "admin"}),
    ):
        assert "through the provider" in bench.api(method, f"/accounts{path}", body).json["detail"]
    listed = bench.get("/accounts")["items"][-1]
    assert [change["name"] for change in listed["changes"]] == ["disable"]
    assert "with your organisation" in Person.signed_in(app, "operator").get("/password").text


def test_only_an_admin_reaches_any_of_it_and_a_visitor_is_asked_to_sign_in(bench, app):
    rules = [rule for rule in app.url_map.iter_rules() if rule.endpoint.startswith("accounts.")]
    assert len(rules) > 10
    for role in ("initiator", "viewer", "operator"):
        for rule in rules:
            path = rule.rule.removeprefix("/api/v1").replace("<name>", role)
            [method] = rule.methods - {"HEAD", "OPTIONS"}
            assert bench.api(method, path, {"role": "admin"}, who=role).status == 403
        person = Person.signed_in(app, role)
        assert [person.get(path).status_code for path in ("/accounts", "/tokens")] == [403, 403]
    for path in ("/accounts", "/tokens", "/password", "/batches", "/destinations"):
        assert Person(app).get(path).location == f"/sign-in?next={path}"


def test_bad_input_is_refused_by_field_and_creates_nothing(bench, app):
    bench.token("admin")
    for path, field, given in (
        ("/accounts", "name", {"name": "a/b"}),
        ("/accounts", "name", {"name": "ADMIN"}),
        ("/accounts", "password", {"password": None}),
        ("/accounts", "password", {"password": "x" * 1025}),
        ("/tokens", "name", {"name": "nul\x00"}),
        ("/tokens", "expires_in", {"expires_in": "0s"}),
        ("/tokens", "expires_in", {"expires_in": 30}),
        ("/tokens", "workflows", {"workflows": []}),
        ("/tokens", "workflows", {"workflows": ["misspelt"]}),
        *(("/tokens", "workflows", {"workflows": ["w"], "role": it}) for it in [*Role][1:]),
    ):
        answer = bench.api("POST", path, {"name": "new", "role": "initiator", **given})
        assert (answer.status, [*answer.json["errors"]]) == (422, [field]), given
    assert [each["name"] for each in bench.get("/accounts")["items"]] == ["admin"]


@both_databases
def test_commands_work_by_url_and_no_address_holds_a_secret(bench, app):
    terminal, paths, name = Terminal(bench), [], "Zoë O'Neil"
    terminal.before = lambda method, path: paths.append(path)
    try:
        link = terminal("user", "create", name, "--role", "viewer", "--invite").stdout.strip()
        assert re.fullmatch(rf"{terminal.url}/invitation#[\w-]{{43}}", link)
        for words in (("role", name, "operator"), ("disable", name), ("enable", name)):
            assert terminal("user", *words).exit_code == 0
        assert terminal("user", "password", name, typed=PASSWORD).exit_code == 0
        assert signed_in(app, name).who()[1] == "operator"
        limits = ("--role", "initiator", "--expires-in", "1h", "--workflow", "w")
        made = terminal.json("token", "create", "job", *limits)
        assert re.search(rf"{made['id']} +job +initiator .*Z +w", terminal("token", "list").stdout)
        assert made["token"] not in terminal("token", "revoke", made["token"]).output
        assert terminal("token", "revoke", made["id"]).stdout == "Revoked 1.\n"
        assert "needs the role admin" in terminal("user", "list", who="operator").stderr
    finally:
        terminal.close()
    assert made["token"] not in "".join(paths) + json.dumps(bench.get("/audit"))
    assert bench.get("/audit?name=job")["items"][0]["actor"] == "admin"


def test_shell_that_names_a_server_still_makes_its_token_on_the_database(bench):
    terminal = Terminal(bench)
    try:
        arguments = ("token", "create", "job", "--role", "viewer", "--database", bench.database)
        done = terminal(*arguments, who="initiator")
        assert (done.stdout[:3], "Using the database" in done.stderr) == ("cf_", True)
        assert terminal(*arguments, "--url", terminal.url, who="initiator").exit_code == 1
    finally:
        terminal.close()
