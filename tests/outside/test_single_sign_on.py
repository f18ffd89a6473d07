"""OpenID Connect, under a prefix, against a provider that others wrote."""

import base64
import hashlib
import json
import re
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
import trustme
from click.testing import CliRunner

from app.cli.main import counterfoil
from app.engine.commands import controls
from app.policy.model.enums import Role
from app.web.app import create_app
from app.web.server_settings import Provider
from tests.outside.environment import free_port
from tests.outside.provider import mock_provider, private_provider
from tests.support.people import Person

pytestmark = pytest.mark.xdist_group("provider")
BASE = "https://ops.invalid/ops/recovery"
GROUPS = {Role.ADMIN: ["leads"], Role.OPERATOR: ["on-call"], Role.VIEWER: ["finance"]}
MEMBER = "member@example.com"


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    with mock_provider(tmp_path_factory.mktemp("provider")) as made:
        yield made


class Office:
    def __init__(self, bench, provider):
        self.bench, self.provider = bench, provider
        self.settings = Provider(
            provider.issuer, *provider.register(f"{BASE}/oidc/callback"), GROUPS
        )
        self.configure()

    def configure(self, **changes):
        self.app = create_app(self.bench.engine, BASE, provider=replace(self.settings, **changes))

    def begin(self, query=""):
        person = Person(self.app, BASE)
        return person, person.get(f"/oidc/start{query}").location

    def sign_in(self, subject="s-1", query="", **claims):
        self.provider.knows(subject, **{"email": MEMBER, **claims})
        person, asked = self.begin(query)
        person.answer = person.client.get(self.provider.answer(asked, sub=subject))
        return person

    def refusals(self):
        found = self.bench.get("/audit?kind=sign_in_refused")["items"]
        return [each["detail"]["why"] for each in found[::-1]]


@pytest.fixture
def office(bench, provider):
    return Office(bench, provider)


@pytest.fixture
def wire(monkeypatch):
    """Each exchange with the provider. `wire.edit` may change the JSON of a token's reply."""

    class Wire(list):
        edit = None

    seen, send = Wire(), requests.Session.send

    def sending(session, request, **options):
        answer = send(session, request, **options)
        seen.append((request, answer, options))
        if seen.edit and request.url.endswith("/token"):
            answer._content = json.dumps(seen.edit(answer.json())).encode()
        return answer

    monkeypatch.setattr(requests.Session, "send", sending)
    return seen


def test_sign_in_proves_its_key_keeps_the_prefix_and_stores_no_token(bench, office, wire):
    person = office.sign_in(query="?next=/runs", groups=["finance", "on-call", "other"])
    assert person.answer.location == "/ops/recovery/runs"
    assert person.who() == (MEMBER, "operator")
    by_name = {urlsplit(each[0].url).path.rpartition("/")[2]: each for each in wire}
    asked, (exchange, tokens, _) = parse_qs(by_name["authorize"][0].url), by_name["token"]
    verifier = parse_qs(exchange.body)["code_verifier"][0].encode()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier).digest()).decode().rstrip("=")
    assert (asked["code_challenge"], asked["code_challenge_method"]) == ([challenge], ["S256"])
    assert all(by_name[name][2]["timeout"] for name in ("openid-configuration", "token", "jwks"))
    stored = bench.stored()
    for secret in (
        office.settings.client_secret,
        *map(tokens.json().get, ("access_token", "id_token")),
    ):
        assert secret.encode() not in stored
    assert (
        office.sign_in(query="?next=//other.invalid", groups="leads").answer.location
        == "/ops/recovery/"
    )


def test_nobody_is_let_in_by_default(office):
    for groups in (None, [], ["Leads", "admin"], "team-leads", {"leads": True}, [["leads"]]):
        person = office.sign_in(**({} if groups is None else {"groups": groups}))
        assert (person.answer.status_code, person.who()) == (403, None)
    assert office.refusals() == ["no_group"] * 6
    assert office.bench.get(f"/audit?name={MEMBER}&kind=account_created")["total"] == 0


@pytest.mark.both_databases
def test_role_follows_the_groups_in_every_browser_and_the_name_stays(office):
    first = office.sign_in(groups=["leads"])
    assert first.who() == (MEMBER, "admin")
    second = office.sign_in(groups=["finance"], email="renamed@example.com")
    assert first.who() == second.who() == (MEMBER, "viewer")
    assert office.sign_in(groups=[]).who() is first.who() is None
    assert office.sign_in(groups=["on-call"]).who() == (MEMBER, "operator")
    assert first.who() is None


def test_no_account_is_taken_over_in_either_direction(bench, office):
    def user(*arguments):
        database = ["--database", bench.database]
        return CliRunner().invoke(counterfoil, ["user", *arguments, *database], "long password")

    user("create", "root", "--role", "viewer")
    bench.token("shop:initiator")
    office.sign_in(groups=["finance"])
    for name in ("root", "ROOT", "shop", MEMBER, "counterfoil", "local:root", 7):
        assert office.sign_in("s-2", email=name, groups=["leads"]).who() is None
    assert office.refusals() == ["name_taken"] * 4 + ["name_unusable"] * 3
    for arguments in (
        ("create", MEMBER, "--role", "admin"),
        ("password", MEMBER),
        ("role", MEMBER, "admin"),
    ):
        assert "signs in through the provider" in user(*arguments).output
    listed = json.loads(user("list", "--output", "json").stdout)["items"]
    ways = {each["name"]: (each["role"], each["sign_in"]) for each in listed if each["role"]}
    assert ways == {"root": ("viewer", "password"), MEMBER: ("viewer", "provider")}


def test_name_that_reads_like_a_taken_one_is_refused(bench, office):
    office.configure(name_claim="nickname")
    bench.token("pat lee:initiator")
    for name in ("Pat Lee", "pat  lee", "patlee", "\uff50at lee", "pat lee\u3164", "Counter Foil"):
        assert office.sign_in(nickname=name, groups=["leads"]).who() is None
    assert office.refusals() == ["name_taken"] * 6


@pytest.mark.parametrize("verified", [False, "false", None, 0, "no"])
def test_unverified_address_names_nobody_and_grants_nothing(bench, office, verified):
    others = ("preferred_username", "upn", "https://example.com/contact")
    said = {"email_verified": verified, "groups": ["leads"], **dict.fromkeys(others, MEMBER)}
    for claim in ("email", *others):
        office.configure(name_claim=claim)
        assert office.sign_in(**said).who() is None
        office.configure(name_claim="sub", groups_claim=claim, groups={Role.ADMIN: [MEMBER]})
        person = office.sign_in(**said)
        assert (person.who(), "address is verified" in person.answer.text) == (None, True)
    assert office.refusals() == ["address_unverified"] * 8
    assert bench.get(f"/audit?name={MEMBER}")["total"] == 0
    office.configure(name_claim="sub")
    assert office.sign_in(**said).who() == ("s-1", "admin")


def test_verifying_one_address_vouches_for_no_other(office, wire):
    said = {"email": "own@example.com", "preferred_username": MEMBER, "groups": ["leads"]}
    office.configure(name_claim="preferred_username")
    assert office.sign_in(**said).who() is None
    office.configure(groups_claim="preferred_username", groups={Role.ADMIN: [MEMBER]})
    assert office.sign_in(**said).who() is None
    # The ID token has one address, and by then the userinfo has another that is verified.
    office.configure()
    wire.edit = lambda tokens: office.provider.knows("s-1", **said) or tokens
    assert office.sign_in(email_verified=None, groups=["leads"]).who() is None


@pytest.mark.parametrize(
    "said", [{}, {"email_verified": "true"}, {"email_verified": None, "xms_edov": True}]
)
def test_verified_address_names_and_grants(office, said):
    office.configure(groups_claim="email", groups={Role.ADMIN: [MEMBER]})
    first = office.sign_in(**said)
    assert first.who() == (MEMBER, "admin")
    assert office.sign_in(email_verified=False).who() is first.who() is None


def test_verdict_that_the_id_token_lacks_is_asked_for(office, wire):
    wire.edit = lambda tokens: office.provider.knows("s-1", email=MEMBER) or tokens
    assert office.sign_in(email_verified=None, groups=["leads"]).who() == (MEMBER, "admin")


def test_member_needs_no_verified_address_and_a_group_may_have_an_address(office):
    office.configure(groups={Role.ADMIN: ["leads@example.com"]})
    for verified in (True, None, False):
        person = office.sign_in(email_verified=verified, groups="leads@example.com")
        assert person.who() == (MEMBER, "admin")


def test_trusting_addresses_overrides_silence_and_never_a_denial(office):
    office.configure(trusts_addresses=True)
    assert office.sign_in(email_verified=False, groups=["leads"]).who() is None
    assert office.sign_in(email_verified=None, groups=["leads"]).who() == (MEMBER, "admin")


@pytest.mark.parametrize(
    ("claim", "said"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["on-call"]}}),
        ("resource_access.ops.app.roles", {"resource_access": {"ops.app": {"roles": "on-call"}}}),
        ("https://example.com/roles", {"https://example.com/roles": ["on-call"]}),
        ("https://example.com/app.roles", {"https://example.com/app": {"roles": ["on-call"]}}),
        ("a.b", {"a.b": ["on-call"], "a": {"b": ["leads"]}}),
    ],
)
def test_claims_may_be_nested_and_their_names_may_hold_dots(office, claim, said):
    office.configure(groups_claim=claim, name_claim="staff.id")
    assert office.sign_in(staff={"id": "e17"}, **said).who() == ("e17", "operator")
    assert office.sign_in(**dict.fromkeys(said, "other")).who() is None


@pytest.mark.parametrize("said", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_groups_that_were_left_out_neither_grant_a_role_nor_take_one(bench, office, said):
    assert "left the list of groups out" in office.sign_in(**said).answer.text
    first = office.sign_in(groups=["leads"])
    assert (office.sign_in(**said).who(), first.who()) == (None, (MEMBER, "admin"))
    assert office.refusals() == ["groups_withheld"] * 2
    assert bench.get("/audit?kind=role_changed")["total"] == 0


def test_private_authority_is_trusted_once_ssl_cert_file_names_it(bench, tmp_path, monkeypatch):
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    with private_provider(tmp_path) as provider:
        office = Office(bench, provider)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
        assert Person(office.app, BASE).get("/oidc/start").status_code == 502
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert Person(office.app, BASE).get("/oidc/start").status_code == 302
        assert office.sign_in(groups=["leads"]).who() == (MEMBER, "admin")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "other.pem"))
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
        assert office.sign_in(groups=["leads"]).who() == (MEMBER, "admin")


def test_disabled_account_stays_out_under_any_name(office):
    first = office.sign_in(groups=["leads"])
    controls.set_disabled(office.bench.engine, MEMBER, True)
    assert office.sign_in(groups=["leads"], email="new@example.com").who() is first.who() is None
    assert office.refusals() == ["disabled"]


def test_answer_counts_once_and_only_in_the_browser_that_asked(office, provider):
    provider.knows("s-1", email=MEMBER, groups=["leads"])
    (person, asked), (other, _) = office.begin(), office.begin()
    back = provider.answer(asked, sub="s-1")
    assert (other.client.get(back).status_code, other.who()) == (400, None)
    assert [person.client.get(back).status_code for _ in range(2)] == [303, 400]

    person, asked = office.begin()
    back = provider.answer(re.sub(r"nonce=\w+", "nonce=another", asked), sub="s-1")
    assert (person.client.get(back).status_code, person.who()) == (502, None)
    person, asked = office.begin()
    back = provider.answer(asked, action="deny")
    assert (person.client.get(back).status_code, person.who()) == (403, None)


def test_groups_that_the_id_token_lacks_are_asked_for(office, wire):
    # The mock gives the same claims in both places, so the groups arrive between the two.
    wire.edit = lambda tokens: office.provider.knows("s-1", groups=["finance"]) or tokens
    assert office.sign_in().who() == (MEMBER, "viewer")


def test_groups_of_another_subject_let_nobody_in(office, wire):
    others = []
    wire.edit = lambda tokens: others.append(tokens["access_token"]) or tokens
    office.sign_in("s-2", email="lead@example.com", groups=["leads"])
    wire.edit = lambda tokens: {**tokens, "access_token": others[0]}
    assert office.sign_in("s-3").who() is None


def promoted(tokens):
    head, body, signature = tokens["id_token"].split(".")
    claims = {**json.loads(base64.urlsafe_b64decode(f"{body}==")), "groups": ["leads"]}
    body = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return {**tokens, "id_token": f"{head}.{body}.{signature}"}


def without_id_token(tokens):
    return {
        **{name: v for name, v in tokens.items() if name != "id_token"},
        "userinfo": {"sub": "x"},
    }


def test_claims_that_the_provider_did_not_sign_let_nobody_in(office, wire):
    for wire.edit in (promoted, without_id_token, lambda tokens: {**tokens, "id_token": "a.b"}):
        person = office.sign_in(groups=["finance"])
        assert (person.answer.status_code, person.who()) == (502, None)


def test_wrong_settings_and_an_outage_get_a_page_and_a_line_in_the_log(office, caplog):
    office.configure(client_secret="hush")
    assert office.sign_in(groups=["leads"]).answer.status_code == 502
    for issuer in (f"{office.provider.issuer}/other", f"http://127.0.0.1:{free_port()}"):
        office.configure(issuer=issuer)
        person = Person(office.app, BASE)
        assert "could not be reached" in person.get("/oidc/start").text
        assert person.get("/sign-in").status_code == 200
    assert caplog.text.count("through the provider failed") == 3
    assert "hush" not in caplog.text
