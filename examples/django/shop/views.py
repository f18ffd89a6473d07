"""The shop's two endpoints."""

from counterfoil_client import (
    Blocked,
    Ended,
    NotRecorded,
    OutcomeUnknown,
    Rejected,
    Unreachable,
    WaitUntil,
)
from django import forms
from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from shop import orders
from shop.models import Order


class OrderForm(forms.ModelForm):
    class Meta:
        model = Order
        fields = ["product", "card"]


@require_POST
def place(request: HttpRequest) -> JsonResponse:
    form = OrderForm(request.POST)
    if not form.is_valid():
        return JsonResponse({"errors": form.errors}, status=400)
    try:
        order = orders.place(**form.cleaned_data)
    except orders.SoldOut:
        return JsonResponse({"status": "sold out"}, status=409)
    return JsonResponse({"order": order.pk}, status=201)


@require_POST
def pay(request: HttpRequest, number: int) -> JsonResponse:
    order = get_object_or_404(Order, pk=number)
    try:
        orders.pay(order)
    except Rejected:
        return JsonResponse({"status": "declined"}, status=402)
    except (OutcomeUnknown, NotRecorded, Blocked):
        # The card may have been charged. Calling that a failure would invite a second order.
        return JsonResponse({"status": "being checked"}, status=202)
    except (WaitUntil, Unreachable):
        return JsonResponse({"status": "try again"}, status=503)
    except Ended:
        return JsonResponse({"status": "cancelled"}, status=409)
    return JsonResponse({"status": "paid", "charge": order.charge})
