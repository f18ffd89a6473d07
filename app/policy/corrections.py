"""Correcting a request: which steps follow a change to the run's input, and who may make one."""

from collections.abc import Set
from typing import Any

from app.policy import facts, restoring
from app.policy.access import Actor
from app.policy.case import Case, case_of
from app.policy.frozen import replace
from app.policy.plan import FieldPath
from app.policy.step import Queries, Step, Writes
from app.policy.vocabulary import Mode, Role


def fields_for(actor: Actor, case: Case) -> tuple[str, ...]:
    """Return the fields that this person may revise."""
    return case.planned.revisable if actor.is_at_least(Role.OPERATOR) else initiators_fields(case)


def initiators_fields(case: Case) -> tuple[str, ...]:
    """Return the fields that an initiator may correct.

    No schema checks a computed field, so an initiator could use one to get round the schema. Nor
    may they change a quantity whose price has been worked out already.
    """
    corrects = case.planned.corrects
    return tuple(name for name, path in corrects.items() if not reused_steps(case, {path}))


def reused_steps(case: Case, paths: Set[FieldPath]) -> list[Step]:
    """Return the steps that ran with one of these fields, and whose work an unsent step uses."""
    run, planned = case.run, case.world.plan(case.run.version).steps
    unsent = [planned[step.name] for step in run.forward if not step.evidence.references]

    def is_reused(name: str) -> bool:
        is_derived = case_of(run, name, case.world).contract.mode is not Mode.WRITE
        return any(name in (each.draws_on if is_derived else each.copies_from) for each in unsent)

    done = (step for step in run.forward if step.evidence.references)
    return [step for step in done if planned[step.name].reads & paths and is_reused(step.name)]


def role_to_revise(case: Case) -> Role:
    is_for_operators = case.planned.revisable and not initiators_fields(case)
    return Role.OPERATOR if is_for_operators else Role.INITIATOR


def with_value(whole: Any, path: FieldPath, value: Any) -> Any:
    """Return a copy of an input with one value replaced."""
    if not path:
        return value
    first, rest = path[0], path[1:]
    changed = whole.copy()
    changed[first] = with_value(whole[first], rest, value) if rest else value
    return changed


def value_at(whole: Any, path: FieldPath) -> Any:
    """Return the value at a path. Raises LookupError or TypeError if there is none."""
    for part in path:
        whole = whole[part]
    return whole


def merged(current: Any, before: Any, after: Any) -> Any:
    """Apply a correction to a step's input, and keep what people revised in its other fields.

    `before` and `after` are what its template gives for the run's input before and after.
    """
    if not all(isinstance(each, dict) for each in (current, before, after)):
        return after
    # By repr, since Python holds 1 and True equal.
    revised = (name for name in current if repr(before.get(name)) == repr(after.get(name)))
    return {**after, **{name: current[name] for name in revised}}


def is_behind(case: Case) -> bool:
    """Tell whether the step has yet to take in a correction, and is free to do so."""
    step = case.step
    return step.corrections < len(case.run.corrections) and not step.parent and is_free(case)


def is_free(case: Case) -> bool:
    """Tell whether its input may be replaced. One in flight or in doubt keeps it until settled."""
    step, evidence = case.step, case.step.evidence
    is_bound = step.flight or evidence.doubts or evidence.references
    return not (step.input is None or is_bound or step.ending or step.purged or restoring.due(case))


def following(step: Step, digest: str | None) -> facts.InputCorrected:
    """A key stands for one request, so a step that was attempted needs a new one."""
    was_attempted = step.writes.lease > 0 or step.writes.first_sent_at is not None
    return facts.InputCorrected(digest, new_key=was_attempted and digest != step.input)


def with_corrected_input(step: Step, fact: facts.InputCorrected) -> Step:
    if fact.new_key:
        held = step.writes.held
        step = with_new_key(step)
        step = replace(step, writes=replace(step.writes, held=held))
    return replace(step, input=fact.input, revision=step.revision + (fact.input != step.input))


def with_new_key(step: Step) -> Step:
    writes = Writes(count=step.writes.count, wait_until=step.writes.wait_until)
    step = replace(step, input_version=step.input_version + 1, writes=writes)
    return replace(step, error=None, detail=None, queries=Queries())


def sent_with_old_value(case: Case) -> list[Step]:
    """Return the other steps that have, or may have, taken effect with a field to be corrected."""
    planned = case.world.plan(case.run.version).steps
    paths = {*case.planned.corrects.values()}
    return [
        step
        for step in case.run.forward
        if step.name != case.step.name
        and planned[step.name].reads & paths
        and (step.evidence.references or step.evidence.in_doubt or step.flight)
    ]
