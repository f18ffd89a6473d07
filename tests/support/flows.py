"""Workflows with lists, conditions, waits and rollbacks, for the tests of those."""

from tests.support.definitions import adapter, document
from tests.support.destination import reply

REFUSED = reply(422, {"error": "Out of stock"})
RESERVE = {
    "for_each": "{{ input.lines }}",
    "adapter": "hold",
    "input": {"sku": "{{ item.sku }}"},
    "withdraw": {"adapter": "unhold", "input": {"id": "{{ reference }}", "sku": "{{ item.sku }}"}},
}
PAY = {"adapter": "pay", "withdraw": {"adapter": "refund", "input": {"id": "{{ reference }}"}}}
APPROVAL = {"wait_for": {"signal": "approved", "timeout": "7d"}}


def flow(steps, workflow=None, **contracts):
    names = ("hold", "unhold", "pay", "refund", "deliver", "notify")
    adapters = {name: adapter(name, **contracts.get(name, {})) for name in names}
    return document(adapters, steps, workflow)


def lines(count):
    return {"lines": [{"sku": f"sku-{number}"} for number in range(1, count + 1)]}


def states(bench, run="r"):
    return {step["name"]: step["ending"] or step["state"] for step in bench.run(run)["steps"]}


def signal(bench, name="approved", run="r", who="admin", **body):
    return bench.api("POST", f"/runs/{run}/signals/{name}", {"id": "s-1", **body}, who=who)
