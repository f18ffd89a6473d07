"""Lays a workflow out in stages. The steps of one stage do not need each other."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from app.policy.model.plan import Plan
from app.values import Json
from app.wording import diagram as words


def diagram_of(plan: Plan, counts: Mapping[str, Sequence[Json]] | None = None) -> Json:
    """`counts` gives a run's states for each step, with the most pressing one first."""
    depths: dict[str, int] = {}
    stages: dict[int, list[str]] = defaultdict(list)
    for name, step in plan.steps.items():
        depths[name] = 1 + max((depths[need] for need in step.needs), default=-1)
        stages[depths[name]].append(name)

    def node(name: str) -> Json:
        step, states = plan.steps[name], counts[name] if counts else ()
        implied = {earlier for need in step.needs for earlier in plan.steps[need].ancestors}
        needs = [need for need in step.needs if need not in implied]
        # An arrow says "after all of the stage before", so anything else is written out.
        is_as_drawn = {*needs} == {*stages.get(depths[name] - 1, ())}
        return {
            "name": name,
            "note": words.note(step, () if is_as_drawn else needs, states),
            "repeats": step.item is not None,
            "status": states[0] if states else None,
            "text": words.sentence(name, step, needs, states),
        }

    return {
        "stages": [{"nodes": [*map(node, stages[depth])]} for depth in sorted(stages)],
        "size": len(plan.steps),
    }
