"""Lets `attach_receipt` record what a statement shows.

Such a command has the field `statement`. The API's schema has no such field, so only a stored
preview can hold one.
"""

from collections.abc import Callable

from app.policy.actions.availability import Action
from app.policy.actions.spec import Values
from app.policy.events import Entry
from app.policy.model.context import StepContext
from app.policy.model.frozen import replace
from app.policy.statements import receipts
from app.policy.statements.model import Finding
from app.storage.runtime import codec
from app.wording.statements import DEFAULT_REASON

FIELD = "statement"


def field_for(finding: Finding, source: str) -> dict[str, str]:
    return {"finding": codec.dump(finding), "source": source}


def offered(
    usual: Action, ctx: StepContext, fields: Values, other_holder: Callable[[str], str | None]
) -> Action:
    """Return the action with the availability and the role that this finding has."""
    finding = _finding_in(fields)
    holds = receipts.still_holds(ctx, finding, any(map(other_holder, finding.references)))
    return replace(usual, available=holds, role=receipts.role_for(finding))


def events(ctx: StepContext, fields: Values) -> list[Entry]:
    source, reason = fields[FIELD]["source"], fields.get("reason") or DEFAULT_REASON
    made = receipts.receipts(ctx, _finding_in(fields), source, reason)
    return [(ctx.step.name, receipt) for receipt in made]


def _finding_in(fields: Values) -> Finding:
    return codec.load(fields[FIELD]["finding"], Finding)
