"""The Stripe recipe against localstripe, which ignores keys, judged by its own lists."""

import pytest
import requests

from app.definitions.recipes import texts
from tests.outside.environment import free_port, program, running
from tests.outside.losses import lose_first_success
from tests.support.probing import report_of, without
from tests.support.proxy import Proxy
from tests.support.stack import until

pytestmark = pytest.mark.xdist_group("localstripe")
# Unlike Stripe, localstripe cannot list the Payment Intents of one customer.
RECIPE = texts()["stripe"].replace('{customer: "{{ input.customer }}", limit', "{limit")
LOOKUP_ONLY = without(RECIPE, "idempotency")
KEY = "sk_test_localstripe"
GOOD, DECLINED, NEEDS_THE_CUSTOMER = "4242424242424242", "4000000000000341", "4000002760003184"
DEBIT, FAILING_DEBIT = "DE89370400440532013000", "DE62370400440532013001"
PAYS = b"^POST /v1/payment_intents"
# Its own command listens on every interface, and keeps its state in one file for the whole machine.
START = """
import sys
from aiohttp import web
from localstripe import resources, server
resources.Store.dump_to_disk = lambda store: None
web.run_app(server.app, host="127.0.0.1", port=int(sys.argv[1]))
"""


class Account:
    def __init__(self, port, session):
        self.port, self._session = port, session

    def call(self, path, form=None):
        url, method = f"http://127.0.0.1:{self.port}/v1{path}", "POST" if form else "GET"
        answer = self._session.request(method, url, data=form, timeout=60)
        assert answer.ok, answer.text
        return answer.json()

    def payment(self, number=GOOD):
        """The input for a payment by a new customer, from a card or a bank account."""
        card = {"number": number, "exp_month": 12, "exp_year": 2060, "cvc": 123}
        kind, fields = ("card", card) if number.isdigit() else ("sepa_debit", {"iban": number})
        form = {"type": kind} | {f"{kind}[{name}]": value for name, value in fields.items()}
        method = self.call("/payment_methods", form)["id"]
        customer = self.call("/customers", {"description": "A test"})["id"]
        self.call(f"/payment_methods/{method}/attach", {"customer": customer})
        return {"customer": customer, "payment_method": method, "amount": 500, "currency": "usd"}

    def intents(self, payment):
        listed = self.call("/payment_intents?limit=1000")["data"]
        return [each for each in listed if each["customer"] == payment["customer"]]

    def charges(self, payment):
        return self.call(f"/charges?customer={payment['customer']}&limit=1000")["data"]

    def refunds(self, intent):
        return [each["id"] for each in self.call(f"/refunds?payment_intent={intent}")["data"]]


@pytest.fixture
def account(tmp_path_factory):
    """A server for each test, since they all use one key and the list holds every customer's."""
    folder, port = tmp_path_factory.mktemp("localstripe"), free_port()
    with running([program(), "-c", START, str(port)], folder, port), requests.Session() as session:
        session.trust_env, session.headers["Authorization"] = False, f"Bearer {KEY}"
        yield Account(port, session)


@pytest.fixture
def proxy(account, bench):
    with Proxy(account.port) as made:
        bench.environment |= {"STRIPE_URL": made.url, "STRIPE_SECRET_KEY": KEY}
        bench.define(LOOKUP_ONLY)
        yield made


def pay(bench, payment, seconds=600):
    bench.start("payment", input=payment)
    bench.work(seconds)
    return bench.step("r/pay")


def test_payment_and_refund_happen_once_though_both_replies_are_lost(bench, account, proxy):
    payment = account.payment()
    lose_first_success(proxy, PAYS)
    lose_first_success(proxy, b"^POST /v1/refunds")
    step = pay(bench, payment)
    [intent] = account.intents(payment)
    assert (step["ending"], step["references"]) == ("verified_success", [intent["id"]])

    bench.act("withdraw", "r/pay", reference=intent["id"], reason="The order was cancelled.")
    bench.work(7200)
    assert bench.step("r/pay")["ending"] == "counteracted"
    assert bench.step("r/pay.withdraw-1")["references"] == account.refunds(intent["id"])
    assert (account.charges(payment)[0]["amount_refunded"], len(proxy.lost_replies)) == (500, 2)


def test_payment_is_found_on_a_later_page_among_others(bench, account, proxy):
    payment = account.payment()
    for number in range(101):
        other = {"metadata[counterfoil_key]": "x"} if number % 2 else {}
        account.call("/payment_intents", payment | other)
    lose_first_success(proxy, PAYS)
    step = pay(bench, payment)
    assert step["references"] == [intent["id"] for intent in account.intents(payment)[101:]]
    assert step["ending"] == "verified_success"


def test_lost_request_stays_unknown_and_is_not_sent_again(bench, account, proxy):
    payment = account.payment()
    proxy.lose_request(PAYS)
    assert (pay(bench, payment, 7200)["state"], account.intents(payment)) == ("unknown", [])


@pytest.mark.parametrize(("lost", "state"), [(0, "rejected"), (1, "unknown")])
def test_declined_payment_is_listed_and_is_no_effect(bench, account, proxy, lost, state):
    payment = account.payment(DECLINED)
    proxy.lose_reply(PAYS, lost)
    step = pay(bench, payment)
    assert [each["status"] for each in account.intents(payment)] == ["requires_payment_method"]
    assert (step["state"], step["references"]) == (state, [])


@pytest.mark.parametrize(("number", "state"), [(DEBIT, "resolved"), (FAILING_DEBIT, "rejected")])
def test_bank_debit_is_followed_to_its_end(bench, account, proxy, number, state):
    payment = account.payment(number)
    pay(bench, payment, 0)
    until(lambda: account.intents(payment)[0]["status"] != "processing", "the debit to end")
    bench.work(60)
    assert (bench.step("r/pay")["state"], len(account.intents(payment))) == (state, 1)


@pytest.mark.parametrize(("success", "state"), [("true", "resolved"), ("false", "rejected")])
def test_payment_that_needs_the_customer_waits_for_them(bench, account, proxy, success, state):
    payment = account.payment(NEEDS_THE_CUSTOMER)
    assert (pay(bench, payment, 60)["state"], account.charges(payment)) == ("accepted", [])
    [intent] = account.intents(payment)
    answer = {"client_secret": intent["client_secret"], "success": success}
    account.call(f"/payment_intents/{intent['id']}/_authenticate", answer)
    bench.work(60)
    assert bench.step("r/pay")["state"] == state


def probe(tmp_path, account, definitions, payment):
    settings = {"STRIPE_URL": f"http://127.0.0.1:{account.port}", "STRIPE_SECRET_KEY": KEY}
    return report_of(tmp_path, definitions, "charge", payment, **settings)


def test_probe_catches_that_localstripe_ignores_the_key(tmp_path, account):
    payment = account.payment()
    report = probe(tmp_path, account, RECIPE, payment)
    assert (report.code, report.that("broke")) == (3, {"repeat": "duplicated"})
    assert report.effects == [(intent["id"], "withdrawn") for intent in account.intents(payment)]
    assert [charge["amount_refunded"] for charge in account.charges(payment)] == [500, 500]


def test_probe_passes_localstripe_once_no_key_is_claimed(tmp_path, account):
    report = probe(tmp_path, account, LOOKUP_ONLY, account.payment())
    assert (report.code, {*report.that("held")}) == (
        0,
        {"reference", "dropped_reply", "lookup", "progress", "withdrawal"},
    )
