"""The shop against a real Counterfoil. Every test begins with order 1."""

from counterfoil_client import outbox
from django.db import connection
from shop.models import Order

CHARGE = "payment-1/charge"


def place(client, card="visa"):
    return client.post("/orders", {"product": "tea", "card": card})


def pay(client):
    return client.post("/orders/1/payment").json()["status"]


def test_paying_twice_charges_once(client, providers, counterfoil_server):
    place(client)
    assert [pay(client), pay(client)] == ["paid", "paid"]
    assert [charge["id"] for charge in providers.charges] == [Order.objects.get().charge]


def test_declined_card_is_not_in_doubt(client, counterfoil_server):
    place(client, card="declined")
    assert pay(client) == "declined"
    assert counterfoil_server.step(CHARGE).state == "rejected"


def test_provider_that_hangs_up_leaves_the_charge_unknown(client, counterfoil_server):
    place(client, card="lost-reply")
    assert pay(client) == "being checked"
    assert counterfoil_server.step(CHARGE).state == "unknown"


def test_lost_reply_is_settled_without_a_second_charge(client, providers, counterfoil_server):
    place(client)
    counterfoil_server.lose_reply(CHARGE)
    assert [pay(client), pay(client)] == ["being checked", "being checked"]

    counterfoil_server.settle_found(CHARGE, "ch-1")
    assert pay(client) == "paid"
    assert (Order.objects.get().charge, len(providers.charges)) == ("ch-1", 1)


def test_unknown_charge_is_made_only_once_shown_absent(client, providers, counterfoil_server):
    place(client)
    counterfoil_server.make_unknown(CHARGE, "payment", {"order": 1, "amount": 1200, "card": "visa"})
    assert (pay(client), providers.charges) == ("being checked", [])

    counterfoil_server.settle_absent(CHARGE)
    counterfoil_server.act("retry", CHARGE)
    assert (pay(client), len(providers.charges)) == ("paid", 1)


def test_order_is_reserved_once_despite_a_lost_reply(
    client, providers, counterfoil, counterfoil_server
):
    place(client)
    assert counterfoil_server.runs() == []

    counterfoil_server.lose_reply("order-1/reserve")
    outbox.drain(connection, counterfoil)  # One pass of the relay.
    assert counterfoil_server.wait("order-1").fulfilled
    assert counterfoil_server.step("order-1/reserve").ending == "idempotent_retry"
    assert [each["order"] for each in providers.reservations.values()] == [1]


def test_order_that_is_rolled_back_starts_nothing(client, counterfoil, counterfoil_server):
    assert [place(client).status_code for _ in range(3)] == [201, 201, 409]  # Two were in stock.
    outbox.drain(connection, counterfoil)
    assert counterfoil_server.runs() == ["order-1", "order-2"]
