"""The audit list: what goes in, what never does, and who may read it."""

import json
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from click.testing import CliRunner
from sqlalchemy import MetaData, create_engine, delete, exc, insert, select, update

from app.cli.local import local_name
from app.cli.main import counterfoil
from app.engine.commands import controls
from app.engine.core.engine import Engine
from app.engine.worker.metrics import AttemptMetrics
from app.policy.model.enums import Audited, Role
from app.storage import migrate, tables
from app.storage.accounts import accounts, audit
from app.storage.queries import metrics
from app.storage.runtime import workers
from app.storage.store import Store
from app.web.app import create_app
from app.wording.audit import KINDS
from tests.support.calls import iso
from tests.support.databases import refusing
from tests.support.definitions import adapter, document, one_step
from tests.support.destination import created, hang_up
from tests.support.people import Person

PASSWORD = "a long enough password"


@pytest.fixture
def cli(bench):
    bench.define(one_step()).token("admin")

    def run(*arguments):
        database = ["--database", bench.database]
        return CliRunner().invoke(counterfoil, [*arguments, *database], PASSWORD)

    return run


def listed(bench, query=""):
    """Oldest first, after the three entries that set the bench up."""
    found = bench.get(f"/audit?{query}")["items"][::-1]
    return [(each["actor"], each["text"]) for each in found if each["number"] > 3]


def test_every_kind_has_words_and_is_documented():
    manual = (Path(__file__).parents[3] / "docs/operate/accounts.md").read_text(encoding="utf-8")
    assert [kind for kind in Audited if kind not in KINDS or f"`{kind}`" not in manual] == []


@pytest.mark.both_databases
def test_accounts_and_tokens_are_listed_with_who_changed_them_and_no_secret(bench, cli):
    cli("user", "create", "clerk", "--role", "operator")
    for _ in range(2):  # The second time changes nothing.
        cli("user", "role", "clerk", "viewer")
    token = cli("token", "create", "clerk", "--role", "viewer").stdout.strip()
    for arguments in (("token", "revoke"), ("user", "disable"), ("user", "enable")):
        cli(*arguments, "clerk")
    cli("user", "disable", "nobody")
    token_id = accounts.digest_of(token)[:12]
    assert listed(bench) == [
        (local_name(), text)
        for text in (
            "The account clerk was created. Its role in the console is operator.",
            "The password of clerk was set.",
            "The role of clerk went from operator to viewer.",
            f"Token {token_id} was created for clerk as viewer.",
            f"Token {token_id} of clerk was revoked.",
            "The account clerk was disabled.",
            "The account clerk was enabled.",
        )
    ]
    whole = cli("audit", "--output", "json").stdout
    assert json.loads(whole)["total"] == 10
    assert not any(secret in whole for secret in (token, PASSWORD, "scrypt"))


@pytest.mark.both_databases
def test_sign_ins_and_refusals_are_listed_and_a_flood_is_not(bench, cli):
    cli("user", "create", "clerk", "--role", "operator")
    person = Person(create_app(bench.engine), address="192.0.2.7")
    person.sign_in(PASSWORD, "clerk")
    person.sign_in("clerk", PASSWORD)
    person.send("POST", "/sign-out")
    statuses = [person.sign_in("clerk", "wrong").status_code for _ in range(7)]
    assert statuses == [422] * 5 + [429] * 2
    refused = "was refused a sign-in with a password from 192.0.2.7."
    assert listed(bench)[2:] == [
        (None, f"Someone {refused} No account has the name that was typed."),
        ("clerk", "clerk signed in with a password from 192.0.2.7."),
        ("clerk", "clerk signed out."),
        *[(None, f"clerk {refused} The password was wrong.")] * 5,
    ]


@pytest.mark.both_databases
def test_pauses_and_definitions_are_listed_once_each_and_can_be_filtered(bench, cli):
    reason = "{subject} <b> \x1b[31m"
    for _ in range(2):
        bench.api("PUT", "/pauses/adapter/book", {"reason": reason})
    bench.time += 60
    for _ in range(2):
        bench.api("DELETE", "/pauses/adapter/book")
    adapters = {"book": adapter("book", timeout="9s"), "new": adapter("new")}
    for _ in range(2):
        bench.define(document(adapters, {"book": {"adapter": "book"}}))
    paused, resumed, defined = listed(bench)
    assert paused == ("admin", f"The adapter book was paused. Reason: {reason}")
    assert resumed == ("admin", "The adapter book was resumed.")
    assert defined[1].endswith(
        "Added: adapter new. Changed: adapter book and workflow w. Removed: adapter cancel."
    )
    now = iso(bench.time).replace("+00:00", "Z")
    assert (
        listed(bench, "kind=paused&kind=resumed") == listed(bench, "name=book") == [paused, resumed]
    )
    assert (listed(bench, f"until={now}"), listed(bench, f"since={now}")) == (
        [paused],
        [resumed, defined],
    )
    shown = cli("audit", "--kind", "paused").stdout
    assert "was paused" in shown
    assert "\x1b" not in shown
    assert bench.api("GET", "/audit?kind=pasued").status == 422


@pytest.mark.parametrize("role", [role for role in Role if role is not Role.ADMIN])
def test_only_an_admin_reads_it(bench, role):
    person = Person.signed_in(create_app(bench.engine), role)
    assert [person.get(path).status_code for path in ("/audit", "/api/v1/audit")] == [403, 403]
    assert 'href="/audit"' not in person.get("/", follow_redirects=True).text


@pytest.mark.both_databases
def test_change_whose_entry_cannot_be_written_does_not_happen(bench, cli):
    cli("user", "create", "clerk", "--role", "operator")
    person, before = Person(create_app(bench.engine)), bench.get("/definitions")
    with refusing(bench.engine.store, "audit"):
        assert person.sign_in("clerk", PASSWORD).status_code == 500
        assert person.who() is None
        assert bench.api("PUT", "/pauses/adapter/book").status == 500
        assert cli("token", "revoke", "admin").exit_code == 1
        with pytest.raises(exc.IntegrityError):
            bench.define(one_step(timeout="9s"))
    assert bench.get("/definitions") == before


@pytest.fixture(params=["sqlite", "postgresql"])
def empty_database(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/old.db"
    server = request.getfixturevalue("postgres")
    return server.database().replace("postgresql:", "postgresql+psycopg:")


def without_reviews(rows):
    """An upgrade may ask for a step to be looked at again."""
    return {(*{**row._asdict(), "review_at": None}.values(),) for row in rows}


def copy_as_first_format(bench, url):
    """The rows that were copied, by table."""
    old, shape, copied = create_engine(url), MetaData(), {}
    with old.begin() as target, bench.engine.store.read() as source:
        config = Config(attributes={"connection": target})
        config.set_main_option(
            "script_location", str(Path(migrate.__file__).with_name("migrations"))
        )
        command.upgrade(config, "0001")
        shape.reflect(target)
        target.execute(delete(shape.tables["store"]))
        for table in shape.sorted_tables:
            if table.name != "counterfoil_format" and (rows := source.execute(select(table)).all()):
                target.execute(insert(table), [row._asdict() for row in rows])
                copied[table] = without_reviews(rows)
    old.dispose()
    return copied


def test_first_format_opens_whole_and_can_then_be_operated(bench, destination, empty_database):
    destination.on("POST /book", created(), hang_up)
    bench.define(one_step())
    for run in ("done", "doubted", "later"):
        bench.start("w", run)
        bench.work(100)
    AttemptMetrics(bench.engine, "old").beat(True)
    copied = copy_as_first_format(bench, empty_database)
    engine = Engine(Store(empty_database), bench.now)
    with engine.store.read() as conn:
        assert {each: without_reviews(conn.execute(select(each))) for each in copied} == copied
        assert metrics.doubts(conn) == (2, bench.time - 200)
        assert workers.alive(conn, bench.time) == (1, 1)

    for _ in range(2):
        controls.pause(engine, "adapter", "book", "clerk")
        with engine.store.write() as conn:
            accounts.set_role(conn, "clerk", Role.VIEWER, bench.time, "root")
            accounts.revoke_tokens(conn, "admin", bench.time, "root")
            metrics.add_attempts(conn, {metrics.Series(*"abcd"): metrics.Total(2, 0.5)})
    for change in (delete(tables.audit), update(tables.audit).values(actor="")):
        with pytest.raises(exc.IntegrityError, match="append-only"), engine.store.write() as conn:
            conn.execute(change)
    with engine.store.read() as conn:
        kinds = [each.kind for each in audit.entries(conn, audit.AuditFilter(), 0, 9)]
        assert kinds == ["token_revoked", "account_created", "paused"]
        assert [*metrics.attempts(conn).values()] == [(4, 1.0)]
        assert metrics.backlog(conn) == [("no_evidence_path", True, False, 2)]
    engine.store.close()
