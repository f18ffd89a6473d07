"""The table of all actions. Importing it fails if an `ActionName` has no spec."""

from app.policy.actions import adopt, compensation, receipts, recovery, retraction, risk, run
from app.policy.model.enums import ActionName

# Actions are offered in this order.
_ALL = (
    recovery.CHECK,
    recovery.RETRY,
    recovery.WAIT,
    recovery.REVISE,
    recovery.APPROVE,
    adopt.ADOPT,
    receipts.ATTACH_RECEIPT,
    compensation.WITHDRAW,
    retraction.RETRACT,
    risk.RISK_DUPLICATE,
    risk.ACCEPT_UNCERTAINTY,
    risk.WAIVE,
    run.CONFIRM,
    run.STOP,
    run.MARK_HANDLED,
)
if _wrong := [name for name in ActionName if sum(spec.name is name for spec in _ALL) != 1]:
    raise TypeError(f"Each action needs exactly one ActionSpec in this table: {', '.join(_wrong)}.")

SPECS = {spec.name: spec for spec in _ALL}
ON_STEP = {spec.name: spec.on_step for spec in _ALL if spec.on_step}
ON_RUN = {spec.name: spec.on_run for spec in _ALL if spec.on_run}
