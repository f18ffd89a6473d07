"""Definitions with alerts and callbacks, and helpers that send them and read what arrived."""

import base64

from standardwebhooks import Webhook

from app.engine.alerts.dispatcher import dispatch, next_dispatch_at
from app.engine.worker.schedule import next_due
from app.storage.runtime import queue
from tests.support.destination import reply

SECRET = "whsec_" + base64.b64encode(b"what the receiver knows").decode()
HOOK = "/services/T0/B0/unguessable"
SHOP = """
adapters:
  charge: &charge
    http: {url: "{{ env('URL') }}/charges", json: "{{ input }}", headers: {Key: "{{ key }}"}}
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 402 }}"
    reason: "{{ reply.text }}"
    retry: {attempts: 1}
  ship: {<<: *charge, http: {url: "{{ env('URL') }}/parcels"}, breaker: false}
  keyed:
    <<: *charge
    idempotency: {holds_for: 8h}
    retry: {attempts: 99, max_backoff: 20m, backoff: 20m}
workflows:
  pay:
    outcome: "Charge {{ input }}"
    steps: {pay: {adapter: charge, revisable: [card]}}
  ship: {steps: {ship: {adapter: ship}}}
  keyed: {steps: {pay: {adapter: keyed}}}
  hurried: {deadline: 4m, steps: {pay: {adapter: charge}}}
  proposed: {confirm_within: 5m, steps: {pay: {adapter: charge}}}
  order:
    steps:
      pay: {adapter: charge, withdraw: {adapter: charge}}
      ship: {adapter: ship}
"""
ALERTS = """
alerts:
  to:
    team: {webhook: {url: "{{ secret('ALERT_URL') }}", secret: "{{ secret('SIGNING') }}"}}
"""
CALLBACKS = """
callbacks:
  shop:
    initiator: shop
    webhook: {url: "{{ env('URL') }}/news", secret: "{{ secret('SIGNING') }}"}
"""


def wire(product, destination):
    product.environment.update(ALERT_URL=destination.url + HOOK, SIGNING=SECRET)
    destination.on(f"POST {HOOK}", reply(200, b"ok"))
    destination.on("POST /news", reply(204))
    return product


def passing(bench, seconds=0.0):
    """Let time pass as `bench.work` does, and also dispatch the alerts that fall due."""
    end = bench.time + seconds
    while True:
        bench.work()
        dispatch(bench.engine)
        with bench.engine.read_only() as uow:
            times = (next_due(uow, {}), queue.next_review(uow.conn), next_dispatch_at(uow))
        at = min(filter(None, times), default=None)
        if at is None or at > end:
            bench.time = end
            return
        bench.time = max(bench.time, at)


def alerts(destination):
    return [each.json for each in destination.got(f"POST {HOOK}")]


def told(destination):
    """Return the steps that each alert names."""
    return [[f"{s['run']}/{s['step']}" for s in a["data"]["steps"]] for a in alerts(destination)]


def verified(request, secret=SECRET):
    return Webhook(secret).verify(request.body, dict(request.headers))
