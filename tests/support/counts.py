"""Checks that each count of the worklist, the destinations and the batches equals its list."""

import uuid
from urllib.parse import urlencode

# Each of the summary's tables, and the filter that the worklist's links set for it.
_BREAKDOWN = {
    "reason_families": "reason_family",
    "top_reasons": "reason_is",
    "event_families": "latest_family",
    "actor_families": "actor_family",
    "top_actors": "actor",
    "directions": "direction",
    "top_dispatches": "dispatch_is",
}


def assert_counts_equal_lists(api, **filters):
    """`api(path, body)` returns JSON, and posts if it has a body. Return the fitting actions."""

    def listed(query, path="/steps"):
        return api(f"{path}?{query}&limit=1", None)["total"]

    def assert_lists(count, **more):
        assert listed(urlencode(filters | more)) == count, filters | more

    summary, fitting = api(f"/summary?{urlencode(filters)}", None), set()
    categories = {each["name"]: each["count"] for each in summary["categories"]}
    for name, count in categories.items():
        assert_lists(count, category=name)
    still_open = summary["total"] - categories["accepted_risk"]
    assert_lists(still_open, worklist="open")
    for table, name in _BREAKDOWN.items():
        for each in summary[table]:
            if (name, each["name"]) != ("latest_family", "unknown"):
                assert_lists(each["count"], worklist="all", **{name: each["name"]})

    causes = summary["causes"]
    assert sum(each["count"] for each in causes) + summary["steps_of_other_causes"] == still_open
    for cause in causes:
        assert listed(cause["filters"]) == cause["count"], cause
        for action in cause["actions"]:
            fitting.add(action["name"])
            if action["name"] != "reconcile":
                body = {"id": uuid.uuid4().hex, "action": action["name"]}
                preview = api(f"/bulk-actions?{cause['filters']}", body)
                assert preview["included"] == action["count"], cause
    if filters:
        return fitting

    for destination in api("/destinations", None)["items"]:
        for each in destination["counts"].values():
            if each["count"]:  # The page shows no other.
                assert listed(each["filters"]) == each["count"], each
        if (breaker := destination["breaker"]) and breaker["state"] == "open":
            assert_lists(breaker["waiting"], adapter=destination["name"], awaits_write="true")
    for batch in api("/batches", None)["items"]:
        assert listed(f"batch={batch['name']}", "/runs") == batch["total"]
        for each in api(f"/batches/{batch['name']}", None)["outcomes"]:
            assert listed(f"batch={batch['name']}&outcome={each['name']}", "/runs") == each["count"]
    return fitting


def api_of(calls):
    return lambda path, body: calls.api("POST" if body else "GET", path, body).json
