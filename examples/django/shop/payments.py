"""Calls the payment provider, as its SDK would. It knows nothing of Counterfoil."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from django.conf import settings


class Declined(Exception):
    pass


def charge(order: int, amount: int, card: str, timeout: float) -> str:
    """Charge the card with one request, and return the charge's id."""
    body = json.dumps({"order": order, "amount": amount, "card": card}).encode()
    request = Request(f"{settings.PAYMENTS_URL}/charges", body)
    try:
        with urlopen(request, timeout=timeout) as reply:
            return json.load(reply)["id"]
    except HTTPError as error:
        if error.code == 402:
            raise Declined(json.load(error)["error"]) from None
        raise
