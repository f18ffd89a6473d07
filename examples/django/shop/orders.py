"""Placing an order, with the outbox, and paying for it, with the guard."""

from http.client import HTTPException

from counterfoil_client import Call, Counterfoil, outbox
from django.conf import settings
from django.db import connection, transaction
from django.db.models import F

from shop import payments
from shop.models import Order, Product

counterfoil = Counterfoil(settings.COUNTERFOIL_URL, settings.COUNTERFOIL_TOKEN)


class SoldOut(Exception):
    pass


@transaction.atomic
def place(product: Product, card: str) -> Order:
    """Save the order and the start of its run together, or neither."""
    order = Order.objects.create(product=product, amount=product.price, card=card)
    given = {"order": order.pk, "product": product.name}
    outbox.enqueue(connection, "order", f"order-{order.pk}", given)
    if not Product.objects.filter(pk=product.pk, stock__gt=0).update(stock=F("stock") - 1):
        raise SoldOut
    return order


def pay(order: Order) -> None:
    """Charge the order's card at most once, however often this is called."""

    def charge(call: Call) -> None:
        try:
            call.succeeded(payments.charge(**call.input, timeout=call.timeout))
        except payments.Declined as error:
            call.rejected(str(error))
        except (OSError, HTTPException) as error:
            call.unknown(f"The provider gave no clear reply: {type(error).__name__}.")

    given = {"order": order.pk, "amount": order.amount, "card": order.card}
    order.charge = counterfoil.guard("payment", f"payment-{order.pk}", given).run(charge).reference
    order.save(update_fields=["charge"])
