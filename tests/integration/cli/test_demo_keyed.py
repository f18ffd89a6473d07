"""The endpoint that docs/build/idempotent-endpoints.md is written around."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from flask import Flask

from app.demo import keyed, ledger
from app.demo.destinations import DECLINED_CARD, destinations

CHARGE = {"order": "o", "cents": 100, "card": "c"}


@pytest.fixture
def database(tmp_path):
    ledger.create(tmp_path / "ledger.db")
    return tmp_path / "ledger.db"


def post(database, key="k", body=CHARGE, path="/payments/charges"):
    """Through a new application each time, so that nothing can be remembered in memory."""
    application = Flask(__name__)
    application.register_blueprint(destinations(database))
    headers = {"Idempotency-Key": key} if key else {}
    return application.test_client().post(path, json=body, headers=headers)


def effects(database):
    with ledger.transaction(database) as conn:
        return ledger.find(conn)


def test_repeat_returns_the_first_reply_and_says_so(database):
    first, second = post(database), post(database)
    assert (first.status_code, first.json) == (201, {"id": effects(database)[0].reference})
    assert (second.status_code, second.data) == (201, first.data)
    assert "Idempotent-Replayed" not in first.headers
    assert second.headers["Idempotent-Replayed"] == "true"
    assert len(effects(database)) == 1


def test_another_key_makes_another_effect(database):
    assert post(database, "a").json != post(database, "b").json
    assert len(effects(database)) == 2


@pytest.mark.parametrize(
    "other", [{"body": {**CHARGE, "cents": 200}}, {"path": "/payments/refunds"}]
)
def test_same_key_with_another_request_is_refused(database, other):
    first = post(database)
    assert post(database, **other).status_code == 409
    assert post(database).data == first.data
    assert len(effects(database)) == 1


def test_request_without_a_key_is_refused(database):
    assert post(database, key=None).status_code == 400
    assert effects(database) == []


def test_rejection_is_stored_and_replayed(database):
    first, second = (post(database, body={**CHARGE, "card": DECLINED_CARD}) for _ in range(2))
    assert (first.status_code, second.status_code) == (402, 402)
    assert second.headers["Idempotent-Replayed"] == "true"
    assert effects(database) == []


def test_concurrent_repeats_make_one_effect_and_get_one_answer(database, monkeypatch):
    add, together = ledger.add, threading.Barrier(20)

    def slowly(*arguments):
        time.sleep(0.2)  # Without the lock, every repeat would pass the check meanwhile.
        return add(*arguments)

    def repeat(_):
        together.wait()
        return post(database)

    monkeypatch.setattr(ledger, "add", slowly)
    with ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(repeat, range(20)))
    (effect,) = effects(database)
    assert {(each.status_code, each.json["id"]) for each in replies} == {(201, effect.reference)}
    assert sum("Idempotent-Replayed" not in each.headers for each in replies) == 1


def test_crash_after_the_effect_keeps_neither_effect_nor_key(database, monkeypatch):
    add = ledger.add

    def crashing(*arguments):
        add(*arguments)
        raise RuntimeError("crash")

    with monkeypatch.context() as patched:
        patched.setattr(ledger, "add", crashing)
        assert post(database).status_code == 500
    assert effects(database) == []
    again = post(database)
    assert again.status_code == 201
    assert "Idempotent-Replayed" not in again.headers


def test_docs_quote_the_code_that_runs():
    page = Path(__file__).parents[3] / "docs/build/idempotent-endpoints.md"
    quoted = re.search(r"```python\n(.*?)```", page.read_text(), re.DOTALL)[1]
    assert quoted in Path(keyed.__file__).read_text()
