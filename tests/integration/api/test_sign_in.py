"""Accounts, sign-ins and the guards around them, through the whole application in process."""

import re
from functools import partial

import pytest
from click.testing import CliRunner

from app.api import passwords
from app.cli.main import counterfoil
from app.policy import sign_in
from app.policy.model.enums import Role
from app.storage import tables
from app.web.app import create_app
from app.web.first_admin import first_admin_link
from app.web.sign_in import single_use_link
from tests.support.definitions import one_step

pytestmark = pytest.mark.both_databases

PASSWORD = "a long enough password"
PAUSE = "/api/v1/pauses/adapter/book"


class Visitor:
    def __init__(self, app, address="127.0.0.1"):
        self.client = app.test_client()
        self.client.environ_base["REMOTE_ADDR"] = address
        self.get = self.client.get

    def token(self, path="/sign-in"):
        page = self.get(path, follow_redirects=True).text
        return re.search(r'name="csrf_token" value="([^"]+)"', page)[1]

    def post(self, path, form="/sign-in", **fields):
        return self.client.post(path, data={"csrf_token": self.token(form), **fields})

    def sign_in(self, name="ops", password=PASSWORD, query=""):
        return self.post(f"/sign-in{query}", name=name, password=password)

    def is_signed_in(self):
        return self.get("/api/v1/runs").status_code == 200


@pytest.fixture(autouse=True)
def _cheap_hashes(request, monkeypatch):
    """The real cost is a tenth of a second for each attempt. The test of what is stored pays it."""
    if "no_secret" not in request.node.name:
        cheap = partial(passwords.generate_password_hash, method="scrypt:128:8:1")
        monkeypatch.setattr(passwords, "generate_password_hash", cheap)


@pytest.fixture
def app(bench):
    return create_app(bench.define(one_step()).engine)


@pytest.fixture
def user(bench):
    def run(*arguments, stdin=PASSWORD):
        database = bench.database
        return CliRunner().invoke(counterfoil, ["user", *arguments, "--database", database], stdin)

    return run


@pytest.fixture
def visitor(app, user):
    assert user("create", "ops", "--role", "operator").exit_code == 0
    return Visitor(app)


def test_cookie_is_safe_and_the_store_holds_no_secret(bench, visitor):
    visitor.sign_in(name=PASSWORD)
    cookie = visitor.sign_in().headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=Lax" in cookie
    assert visitor.is_signed_in()
    stored = bench.stored()
    with visitor.client.session_transaction() as session:
        assert session["sign_in"].encode() not in stored
    assert PASSWORD.encode() not in stored
    assert b"scrypt:32768:" in stored


@pytest.mark.parametrize("name", ["ops", "nobody", "admin", "", "\x00", "<b>"])
def test_wrong_names_and_passwords_get_one_answer(bench, visitor, name):
    bench.token("admin")  # An account with a token and no password.
    reply = visitor.sign_in(name, "")
    assert reply.status_code == 422
    assert "The name or the password is wrong" in reply.text
    assert "<b>" not in reply.text
    assert not visitor.is_signed_in()


def test_sign_in_expires_by_the_engines_clock(bench, visitor):
    visitor.sign_in()
    bench.time += sign_in.SIGN_IN_LASTS - 1
    assert visitor.is_signed_in()
    bench.time += 1
    assert not visitor.is_signed_in()
    assert visitor.get("/runs?state=open").location == "/sign-in?next=/runs?state%3Dopen"


def test_signing_out_ends_a_copy_of_the_cookie_too(visitor):
    name, value = visitor.sign_in().headers["Set-Cookie"].split(";")[0].split("=", 1)
    visitor.post("/sign-out")
    visitor.client.set_cookie(name, value)
    assert not visitor.is_signed_in()


def test_attempts_are_throttled_without_locking_out_other_addresses(bench, app, visitor):
    assert {visitor.sign_in(password="wrong").status_code for _ in range(5)} == {422}
    refused = visitor.sign_in()
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "900")
    bench.time += sign_in.ATTEMPTS_COUNT_FOR - 1
    assert visitor.sign_in().status_code == 429
    bench.time += 1
    assert visitor.sign_in().status_code == 303

    guesser = Visitor(app, "127.0.0.2")
    assert [guesser.sign_in(password="wrong").status_code for _ in range(6)][-1] == 429
    assert Visitor(app, "127.0.0.3").sign_in().status_code == 303


def test_guesses_spread_over_names_or_addresses_are_throttled_too():
    from_everywhere = [("ops", f"address {n}", float(n)) for n in range(50)]
    at_everyone = [(f"name {n}", "here", float(n)) for n in range(50)]
    for failures in (from_everywhere, at_everyone):
        assert sign_in.next_sign_in_at(failures[1:], "ops", "here") is None
        assert sign_in.next_sign_in_at(failures, "ops", "here") == sign_in.ATTEMPTS_COUNT_FOR
        assert sign_in.next_sign_in_at(failures, "other", "there") is None


@pytest.mark.parametrize("wanted", ["//a.invalid", "/%5Ca.invalid", "http://a.invalid", "/%09/a"])
def test_sign_in_leads_only_to_our_own_pages(visitor, wanted):
    assert visitor.sign_in(query=f"?next={wanted}").location == "/"


def test_cookie_changes_nothing_without_its_own_token(bench, app, visitor):
    form = {"name": "ops", "password": PASSWORD}
    assert visitor.client.post("/sign-in", data=form).status_code == 403
    before = visitor.token()
    visitor.sign_in()
    for token in ("", before, Visitor(app).token()):
        reply = visitor.client.put(PAUSE, headers={"X-CSRF-Token": token})
        assert (reply.status_code, reply.json["code"]) == (403, "csrf")
    assert visitor.client.put(PAUSE, headers={"Authorization": "Bearer x"}).status_code == 401
    assert visitor.client.put(PAUSE, headers={"Authorization": "Bearer "}).status_code == 401
    assert visitor.client.put(PAUSE, auth=("proxy", "user")).status_code == 403
    assert bench.get("/definitions")["adapters"][0]["pause"] is None
    assert visitor.client.put(PAUSE, headers={"X-CSRF-Token": visitor.token()}).status_code == 200


def test_forged_form_does_not_replace_the_cookie_that_it_came_without(app):
    reply = Visitor(app).client.post("/sign-out")
    assert reply.status_code == 403
    assert "Set-Cookie" not in reply.headers


def test_policy_allows_no_inline_script_and_no_framing(visitor):
    for path in ("/sign-in", "/nowhere", "/api/v1/runs"):
        policy = visitor.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'; script-src 'self';" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_role_password_and_disabling_take_effect_at_once(visitor, user):
    visitor.sign_in()
    assert visitor.get("/worklist").status_code == 200
    user("role", "ops", "initiator")
    assert visitor.get("/worklist").status_code == 403

    user("password", "ops", stdin="another long password\n")
    assert not visitor.is_signed_in()
    assert visitor.sign_in().status_code == 422
    assert visitor.sign_in(password="another long password").status_code == 303

    user("disable", "ops")
    assert not visitor.is_signed_in()
    assert visitor.sign_in(password="another long password").status_code == 422


def test_enabling_does_not_bring_back_an_old_sign_in(visitor, user):
    visitor.sign_in()
    user("disable", "ops")
    user("enable", "ops")
    assert not visitor.is_signed_in()
    assert visitor.sign_in().status_code == 303


def test_disabling_a_token_only_account_refuses_it_and_holds_its_writes(bench, app, user):
    bench.start("w", who="job:initiator")
    assert user("disable", "job").exit_code == 0
    bench.wait(0)
    assert bench.api("GET", "/runs", who="job:initiator").status == 401
    assert bench.step("r/book")["state"] == "policy_blocked"
    assert re.search(r"job +\(tokens only\) +\S+Z +\S+Z", user("list").output)
    user("enable", "job")
    bench.wait(0)
    assert bench.run(who="job:initiator")["state"] == "open"
    assert bench.step("r/book")["state"] == "ready"


@pytest.mark.parametrize(
    ("arguments", "stdin", "said"),
    [
        (("create", "new", "--role", "admin"), "short", "12 to 1,024 characters"),
        (("create", "ops", "--role", "admin"), PASSWORD, "ops exists"),
        (("create", "counterfoil", "--role", "admin"), PASSWORD, "A name is"),
        (("password", "nobody"), PASSWORD, "No account nobody"),
        (("role", "nobody", "admin"), "", "No account nobody"),
        (("disable", "nobody"), "", "There is no account nobody"),
    ],
)
def test_user_command_says_why_it_refuses(visitor, user, arguments, stdin, said):
    result = user(*arguments, stdin=stdin)
    assert (result.exit_code, said in result.output) == (1, True)
    assert "admin" not in user("list").output


def test_single_use_link_works_once_and_expires(bench, app):
    link, first = (
        single_use_link(bench.engine, "http://localhost", "demo", Role.ADMIN),
        Visitor(app),
    )
    first.client.head(link)
    assert first.get(link, follow_redirects=True).request.path == "/worklist"
    assert Visitor(app).get(link).status_code == 410

    link = single_use_link(bench.engine, "http://localhost", "demo", Role.ADMIN)
    bench.time += sign_in.LINK_LASTS
    assert Visitor(app).get(link).status_code == 410


def test_only_the_newest_first_admin_link_works_and_only_for_that(bench, app):
    older, link = (first_admin_link(bench.engine, "") for _ in range(2))
    visitor = Visitor(app)
    other = single_use_link(bench.engine, "", "guest", Role.INITIATOR)
    for wrong in (older, link.replace("first-admin", "sign-in")):
        assert visitor.get(wrong).status_code == 410
    assert visitor.get(other.replace("sign-in", "first-admin")).status_code == 410

    refused = visitor.post(link, link, name="", password="short", again="other")
    assert (refused.status_code, refused.text.count('aria-invalid="true"')) == (422, 3)
    made = visitor.post(link, link, name="first", password=PASSWORD, again=PASSWORD)
    assert made.status_code == 303
    assert Visitor(app).get(link).status_code == 410
    assert first_admin_link(bench.engine, "") is None


def create_token(bench, name):
    arguments = ["token", "create", name, "--role", "viewer", "--database", bench.database]
    return CliRunner().invoke(counterfoil, arguments)


@pytest.mark.parametrize(
    ("taken", "others"),
    [
        ("pat", ["Pat", "\uff50\uff41\uff54", "p at", "pat\u3164"]),
        ("pat lee", ["pat  lee", "PatLee", "Counter Foil"]),
        ("Strauß", ["STRAUSS"]),
        ("\ud55c", ["\u1112\u1161\u11ab"]),  # One syllable, composed and decomposed.
        ("ilkin", ["\u0130LK\u0130N", "\u0131lk\u0131n"]),
    ],
)
def test_new_name_that_reads_like_a_taken_one_is_refused(bench, app, user, taken, others):
    assert create_token(bench, taken).exit_code == 0
    link, before = first_admin_link(bench.engine, ""), user("list").output
    for name in others:
        for result in (user("create", name, "--role", "admin"), create_token(bench, name)):
            assert (result.exit_code, "is too like" in result.output) == (1, True)
        page = Visitor(app).post(link, link, name=name, password=PASSWORD, again=PASSWORD)
        assert (page.status_code, "is too like" in page.text) == (422, True)
    assert user("list").output == before


def test_names_that_differ_in_an_accent_or_a_dot_are_different(user):
    for name in ("jose", "josé", "jo.se"):
        assert user("create", name, "--role", "viewer").exit_code == 0


def test_stored_accounts_whose_names_read_alike_keep_working(bench, app, user):
    with bench.engine.store.write() as link:
        link.execute(tables.accounts.insert(), [{"name": n, "created_at": 0} for n in "Pp"])
    for name in "Pp":
        assert user("create", name, "--role", "viewer", stdin=PASSWORD + name).exit_code == 0
        assert user("role", name, "operator").exit_code == create_token(bench, name).exit_code == 0
    assert user("disable", "P").exit_code == 0
    assert [Visitor(app).sign_in(n, PASSWORD + n).status_code for n in "Pp"] == [422, 303]


def test_first_admin_link_dies_when_an_admin_is_made_by_command(bench, app, user):
    link = first_admin_link(bench.engine, "")
    user("create", "first", "--role", "admin")
    assert Visitor(app).get(link).status_code == 410


@pytest.mark.parametrize("passed_on", ["/ops/recovery", ""])
def test_prefix_holds_whether_or_not_the_proxy_strips_it(bench, app, passed_on):
    visitor = Visitor(create_app(bench.engine, "https://ops.invalid/ops/recovery"))
    assert visitor.get(f"{passed_on}/runs").location == "/ops/recovery/sign-in?next=/runs"
    page = visitor.get(f"{passed_on}/sign-in")
    assert "Secure" in page.headers["Set-Cookie"]
    paths = re.findall(r'(?:href|src)="(/[^"]*)"', page.text)
    assert {path[:14] for path in paths} == {"/ops/recovery/"}


def test_password_that_is_replaced_while_it_is_checked_lets_nobody_in(visitor, user, monkeypatch):
    def slowly(*given, matches=passwords.matches):
        assert user("password", "ops", stdin="another long password").exit_code == 0
        return matches(*given)

    monkeypatch.setattr(passwords, "matches", slowly)
    assert (visitor.sign_in().status_code, visitor.is_signed_in()) == (422, False)
