"""Show an admin one hidden value. It is returned only after its audit record is committed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from app.adapters.replies import kept
from app.engine.commands.submit import visible_run
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.errors import Invalid
from app.engine.masking.mask import Mask, mask_of
from app.policy.access import Actor
from app.policy.events import AttemptReported, ValueRevealed
from app.policy.model.enums import Audited
from app.policy.privacy.sensitive_paths import Path, SensitivePaths, hidden
from app.policy.rules import reports
from app.storage.accounts import audit
from app.wording.sensitive import not_hidden

Fields = dict[str, Callable[[], Any]]


def reveal(engine: Engine, actor: Actor, run_id: str, step: str | None, field: str) -> Any:
    with engine.transaction(notify=False) as uow:
        journal = visible_run(uow, actor, run_id, step)
        fields = hidden_fields(journal, mask_of(uow, journal.number, journal.run), step)
        if field not in fields:
            raise Invalid({"field": [not_hidden(fields)]})
        journal.add(None, ValueRevealed(field, step), actor.name)
        subject = f"{run_id}/{step}" if step else run_id
        audit.add(uow.conn, uow.now, Audited.REVEALED, actor.name, subject, field=field)
        return fields[field]()


def hidden_fields(journal: Journal, mask: Mask | None, step: str | None) -> Fields:
    """Return the hidden fields of the run's input, or of a step. Purged ones are left out."""
    fields: Fields = {}
    if mask and mask.taint.marks:
        given = mask.taint.run.current_input
        fields = _of_step(mask, step) if step else _of_input(mask, given, mask.taint.marks)
    if step and journal.run.steps[step].replies:
        fields["reply"] = partial(_kept_replies, journal, step)
    return fields


def _kept_replies(journal: Journal, name: str) -> str:
    """Return a step's unclear replies. They may hold a credential, even on a run with no mask."""
    replies = journal.run.steps[name].replies
    return "\n\n".join(kept.as_text(journal.payload(reply.digest)) for reply in replies)


def _of_input(mask: Mask, digest: str | None, paths: SensitivePaths) -> Fields:
    """Return an input's hidden fields. A field inside a list gives the list of its values."""
    try:
        value = mask.taint.payload(digest or "")
    except KeyError:
        return {}
    found: dict[Path, list[Any]] = {}
    for path, each in hidden(value, paths):
        found.setdefault(path, []).append(each)
    return {
        ".".join(("input", *path)): _constant(several if len(several) > 1 else several[0])
        for path, several in found.items()
    }


def _of_step(mask: Mask, name: str) -> Fields:
    taint = mask.taint
    step = taint.run.steps[name]
    own = [event for event in mask.events if event.step == name]
    fields = _of_input(mask, step.input, taint.of_step(name))
    replies = (e.data.observation for e in reversed(own) if isinstance(e.data, AttemptReported))
    texts = {"reason": step.detail, "reply": next(filter(None, (r.excerpt for r in replies)), None)}
    fields |= {field: _constant(text) for field, text in texts.items() if text}
    for field, named in (("references", step.evidence.references), ("target", (step.target,))):
        if masked := [each for each in named if each and taint.hides(each)]:
            fields[field] = _constant(masked if len(masked) > 1 else masked[0])
    if taint.may_know(step) and not step.purged:
        output = reports.kept_for(step, own)
        made = {"result": step.evidence.result, "output": output and output.artifact}
        fields |= {f: partial(taint.payload, digest) for f, digest in made.items() if digest}
    return fields


def _constant(value: Any) -> Callable[[], Any]:
    return lambda: value
