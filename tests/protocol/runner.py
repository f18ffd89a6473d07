"""Plays a case through a driver, and checks what the client and the server did."""

import itertools
import json
import re
import time
import uuid
from decimal import Decimal
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor

from tests.support.stack import until

FOLDER = Path(__file__).parent
CALLS = ("start", "get", "wait", "signal", "guard", "guard_step")


class _Exact(SafeConstructor):
    """Reads a fraction as a Decimal, unless a float prints as the same text."""

    def construct_yaml_float(self, node):
        near = float(node.value)
        return near if repr(near) == node.value else Decimal(node.value)


_Exact.add_constructor("tag:yaml.org,2002:float", _Exact.construct_yaml_float)


def load_cases():
    reader = YAML(typ="safe", pure=True)
    reader.Constructor = _Exact
    return {
        f"{file.stem}: {name}": steps
        for file in sorted(FOLDER.glob("cases/*.yaml"))
        for name, steps in reader.load(file).items()
    }


def dumps(value):
    """Write exact JSON, without the help of a client that is under test."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(k)}:{dumps(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dumps, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def loads(text):
    return json.loads(text, parse_float=Decimal)


def check(found, expected, path):
    """Compare the fields that `expected` names. Text between slashes is a pattern to search for."""
    if isinstance(expected, dict) and expected:
        assert isinstance(found, dict), f"{path}: {found}"
        for name, item in expected.items():
            assert name in found, f"{path} has no {name}: {found}"
            check(found[name], item, f"{path}.{name}")
    elif isinstance(expected, str) and re.fullmatch("/.+/", expected):
        assert re.search(expected[1:-1], str(found)), f"{path}: {found}"
    else:
        wanted = loads(dumps(expected))
        assert (found, type(found) is bool) == (wanted, type(wanted) is bool), f"{path}: {found}"


class Player:
    def __init__(self, server, proxy, driver):
        self._server, self._proxy, self._driver = server, proxy, driver
        self._run = f"r-{uuid.uuid4().hex[:12]}"

    def play(self, steps):
        self._play(self._with_id(steps))
        assert [fault for fault in self._proxy.faults if not fault.is_used] == []

    def _with_id(self, value):
        if isinstance(value, dict):
            return {name: self._with_id(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._with_id(item) for item in value]
        return value.replace("$run", self._run) if isinstance(value, str) else value

    def _play(self, steps):
        for step in steps:
            (kind, given), *rest = step.items()
            if kind in CALLS:
                self._call(kind, given, **dict(rest))
            else:
                getattr(self, f"_{kind}")(given, **dict(rest))

    def _call(self, name, arguments, block=None, client=None, meanwhile=None, **expected):
        settings = {"role": "operator", "patience": 30, **(client or {})}
        token = settings.get("token") or self._server.token(settings["role"])
        settings |= {"url": self._proxy.url, "token": token}
        before = len(self._proxy.sent)
        actions = [["raise", "The block must not run."]] if block is None else block
        command = {"call": name, "arguments": arguments, "block": actions, "client": settings}
        found = self._exchange(command)
        if meanwhile:
            assert found == {"is_holding": True}
            self._play(meanwhile)
            found = self._exchange({"call": "resume"})
        assert ("raises" in found) == ("raises" in expected), found
        # A case gives a block exactly where the client must run one.
        assert found.pop("blocks_run") == (block is not None), found
        found |= _requests(self._proxy.sent[before:])
        for field, value in expected.items():
            check(found[field], value, f"{name}: {field}")

    def _exchange(self, command):
        return loads(self._driver.exchange(dumps(command)))

    def _fault(self, fields):
        self._proxy.add(**fields)

    def _end_faults(self, kind):
        for fault in self._proxy.faults:
            if fault.on == kind:
                fault.times = 0

    def _step(self, expected, never_holds=None):
        answer = self._server.api("GET", f"/runs/{self._run}/steps/{expected.pop('name', 'pay')}")
        check(loads(answer.text), expected, "step")
        assert not never_holds or never_holds not in answer.text

    def _act(self, name, on="$run", **fields):
        self._server.act(name, on.replace("$run", self._run), **fields)

    def _overruns(self, count):
        until(lambda: self._overruns_taken() >= count, f"{count} overrun notices")

    def _no_overruns_for(self, seconds):
        before = self._overruns_taken()
        time.sleep(seconds)
        assert self._overruns_taken() <= before + 1  # One may have been on its way.

    def _overruns_taken(self):
        return sum((each.kind, each.status) == ("overrun", 200) for each in self._proxy.sent)

    def _pause(self, seconds):
        time.sleep(seconds)


def _requests(sent):
    """Describe a call's requests. A request that is sent again unchanged counts once."""
    sent = [each for each in sent if each.kind != "overrun"]
    same = itertools.groupby(sent, lambda each: (each.kind, each.path, each.body))
    reports = [loads(each.body) for each in sent if each.kind == "report"]
    answers = [each.answer for each in sent if each.kind == "ask"]
    return {
        "answer": loads(answers[-1]) if answers else None,
        "sends": [kind for (kind, *_), _ in same],
        "report": reports[-1] if reports else None,
        "headers": {"traceparent": None, **sent[0].headers} if sent else None,
    }
