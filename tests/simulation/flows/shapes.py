"""Generates a seed's workflows and inputs, and publishes them with an edition's adapters."""

import functools
from dataclasses import replace

from app.definitions.load import from_document, workflow_from
from app.engine.commands import controls
from tests.simulation import editions
from tests.simulation.editions import CONFIRM_WITHIN, DEADLINE, FORWARD, SERVICES, UNDOING
from tests.simulation.truth import ancestors

GIFT, LARGE, WANTED = "{{ input.gift }}", "{{ input.amount > 30 }}", "{{ item.wanted }}"
LINES = "{{ input.lines }}"
_AMOUNT = "{{ input.amount }}"
_PLAIN = ("keyed", "both", "queryable", "opaque")


class Shapes:
    """Two workflows that share a few adapters and, in some seeds, a `one_at_a_time` value."""

    def __init__(self, chance, has_jobs=True, revisable=0.7, signals=0.25):
        self.chance, self._revisable, self._signals = chance, revisable, signals

        def usable(services):
            return [name for name, each in services.items() if has_jobs or not each.external]

        self._forward = [*chance.sample(usable(FORWARD), 2), *chance.choices(_PLAIN, k=2)]
        self._undoing = [chance.choice(usable(UNDOING)), "undo-keyed"]
        self.takes_turns = chance.random() < 0.4
        self.workflows = {"long": self._workflow("s", 2, 4), "short": self._workflow("t", 1, 2)}
        self._built = {}

    def of_edition(self, edition):
        shapes = [*self.workflows.values()][:: -1 if edition.reversed_workflows else 1]
        return dict(zip(self.workflows, shapes, strict=True))

    def publish(self, engine, edition, retention=None):
        if edition not in self._built:
            base, shapes = _without_workflows(edition, retention), self.of_edition(edition)
            self._built[edition] = replace(
                base,
                document={**base.document, "workflows": shapes},
                workflows={name: workflow_from(name, shape) for name, shape in shapes.items()},
            )
        made = self._built[edition]
        # Compiling every adapter again would cost more than the rest of the seed.
        engine._compiled[made.version] = made
        controls.publish(engine, made)

    def input(self):
        chance = self.chance
        return {
            "amount": chance.randrange(100),
            "customer": chance.choice((7, "7", 7, 8)),
            "gift": self._flag(),
            "lines": self._lines(),
        }

    def signal_data(self):
        """Return data whose lines are always the start of one and the same list."""
        chance = self.chance
        lines = [{"sku": n, "wanted": n != 1} for n in range(chance.choice((0, 2, 3, 5)))]
        return {"go": self._flag(), "lines": lines if chance.random() < 0.85 else "none"}

    def _flag(self):
        return self.chance.choices((True, False, "perhaps"), (12, 6, 2))[0]

    def _lines(self):
        count = self.chance.choice((0, 1, 2, 3, 4, 4, 5, 6))
        return [{"sku": number, "wanted": self._flag()} for number in range(count)]

    def _workflow(self, letter, least, most):
        chance, shape = self.chance, {"steps": {}}
        for index in range(chance.randint(least, most)):
            step = shape["steps"][f"{letter}{index}"] = {}
            if index and chance.random() < 0.2:
                step["needs"] = chance.choice(([], [f"{letter}0"]))
            earlier = {name: shape["steps"][name] for name in ancestors(shape, f"{letter}{index}")}
            if chance.random() < self._signals:
                self._wait(step, f"go{index}")
            else:
                self._call(step, earlier)
            self._condition(step, earlier)
        shape["on_rejected"] = chance.choice(("ask", "close", "withdraw", "withdraw"))
        if self.takes_turns and chance.random() < 0.9:
            shape["one_at_a_time"] = "{{ input.customer }}"
        if chance.random() < 0.2:
            shape["deadline"] = f"{DEADLINE:.0f}s"
        if chance.random() < 0.1:
            shape["confirm_within"] = f"{CONFIRM_WITHIN:.0f}s"
        return shape

    def _wait(self, step, signal):
        chance = self.chance
        step["wait_for"] = {"signal": signal, "from": chance.choice(("operator", "initiator"))}
        if timeout := chance.choice((None, "40s", "400s")):
            step["wait_for"]["timeout"] = timeout

    def _call(self, step, earlier):
        chance = self.chance
        step |= {"adapter": chance.choice(self._forward), "input": {"amount": _AMOUNT}}
        if chance.random() < self._revisable:
            step["revisable"] = ["amount"]
        if chance.random() < 0.2:
            step["delay"] = chance.choice(("20s", "200s"))
        if chance.random() < 0.55:
            lists = [_list_from(name, other) for name, other in earlier.items()]
            step["for_each"] = chance.choice([LINES, *lists, *lists])
            step["input"]["line"] = "{{ item }}"
        elif earlier and chance.random() < 0.5:
            name = chance.choice([*earlier])
            field, part = ("all", "s") if "for_each" in earlier[name] else ("after", "")
            step["input"][field] = f"{{{{ steps.{name}.reference{part} }}}}"
        undoings = (["withdraw"],) * 6 + (["release"], ["withdraw", "release"], [])
        for undoing in chance.choice(undoings) if FORWARD[step["adapter"]].mode == "write" else ():
            given = {"amount": _AMOUNT, "target": "{{ reference }}"}
            step[undoing] = {"adapter": chance.choice(self._undoing), "input": given}

    def _condition(self, step, earlier):
        signals = (name for name, other in earlier.items() if "wait_for" in other)
        tests = [GIFT, LARGE, *[f"{{{{ steps.{name}.result.go }}}}" for name in signals] * 3]
        tests += [WANTED] * 4 * step.get("for_each", "").endswith("lines }}")
        if self.chance.random() < 0.35:
            step["when"] = self.chance.choice(tests)


def _list_from(name, step):
    if "wait_for" in step:
        return f"{{{{ steps.{name}.result.lines }}}}"
    if "for_each" in step:
        return f"{{{{ steps.{name}.references }}}}"
    return f"{{{{ [steps.{name}.reference, 'spare'] }}}}"


@functools.cache
def _without_workflows(edition, retention):
    adapters = {}
    for name in (name for name in SERVICES if name not in edition.deleted):
        made = adapters[name] = editions.adapter_of(name, SERVICES[name], edition)
        if "rejected" in made:  # Many people count every 4xx as a rejection.
            made["rejected"] = made["rejected"].replace("{{", "{{ reply.status in [401, 403] or")
    policy = {n: rule for name in adapters for n, rule in editions._rules(name, edition).items()}
    kept = {"retention": {"after": retention}} if retention else {}
    return from_document({"adapters": adapters, "policy": policy, **kept})
