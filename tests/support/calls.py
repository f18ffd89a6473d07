"""The API calls that tests make, the same against a real server and an application in process."""

import itertools
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

_operation_numbers = itertools.count(1)


@dataclass
class Answer:
    status: int
    json: Any
    headers: Any
    text: str


def iso(at):
    return datetime.fromtimestamp(at, UTC).isoformat()


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


def action(step, name):
    return next(each for each in step["actions"] if each["name"] == name)


def available(step):
    return {each["name"] for each in step["actions"] if each["available"]}


class Calls:
    """API calls. A subclass provides `api(method, path, body=None, who="admin")` and `now()`.

    `who` is a role, or "NAME:ROLE". A step is named as "RUN/STEP".
    """

    def get(self, path, who="admin"):
        answer = self.api("GET", path, who=who)
        assert answer.status == 200, answer.text
        return answer.json

    def start(self, workflow, run="r", input=None, who="admin", **more):
        body = {"id": run, "workflow": workflow, "input": input or {}, **more}
        answer = self.api("POST", "/runs", body, who=who)
        assert answer.status == 201, answer.text
        return answer.json

    def start_many(self, workflow, count, prefix=None):
        """Start `count` runs in one batch, and return their ids."""
        ids = [f"{prefix or workflow}-{number}" for number in range(count)]
        runs = [{"id": each, "workflow": workflow} for each in ids]
        answer = self.api("POST", "/run-batches", {"runs": runs})
        assert answer.status == 201, answer.text[:600]
        return ids

    def count(self, query):
        return self.get(f"/steps?{query}&limit=1")["total"]

    def run(self, run="r", who="admin"):
        return self.get(f"/runs/{run}", who)

    def step(self, name):
        return self.get(_path(name))

    def try_to(self, name, target, /, who="admin", **fields):
        """Submit an action on a step or a run, at its current revision unless one is given."""
        if "revision" not in fields:
            fields["revision"] = self.get(_path(target))["revision"]
        body = {"operation_id": f"op-{next(_operation_numbers)}", **fields}
        return self.api("POST", f"{_path(target)}/actions/{name}", body, who=who)

    def act(self, name, target, /, who="admin", **fields):
        answer = self.try_to(name, target, who, **fields)
        assert answer.status == 202, answer.text[:600]
        return answer.json

    def receipt(self, target, /, finding="exists", **fields):
        """Return the fields of a valid manual receipt."""
        return {
            "finding": finding,
            "input_digest": self.step(target)["evidence"]["intent"]["input_digest"],
            "source": "the destination's dashboard",
            "observed_at": iso(self.now()),
            "reason": "Looked it up by hand.",
            **fields,
        }


def _path(target):
    run, _, step = target.partition("/")
    return f"/runs/{run}/steps/{step}" if step else f"/runs/{run}"
