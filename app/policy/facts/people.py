"""What people said and decided."""

from enum import StrEnum, auto

from app.policy.frozen import frozen
from app.policy.plan import FieldPath
from app.policy.reasons import Why
from app.policy.step import Demand
from app.policy.vocabulary import ActionName


@frozen
class Commanded:
    action: ActionName
    operation: str
    reason: str | None = None


@frozen
class ErrandDropped:
    operation: str
    why: Why


@frozen
class Revised:
    input: str
    fields: tuple[str, ...]


@frozen
class Corrected:
    """A person corrected fields of the run's input."""

    input: str
    paths: tuple[FieldPath, ...]


@frozen
class Approved:
    rules: tuple[Demand, ...]
    account: str | None
    lifts_wait: bool


class ReceiptKind(StrEnum):
    EFFECT = auto()
    ABSENCE = auto()
    ARTIFACT = auto()
    WITHDRAWAL = auto()
    BUSINESS_RESULT = auto()


@frozen
class Vouched:
    """A manual receipt."""

    kind: ReceiptKind
    reference: str | None
    input: str
    source: str
    observed_at: float
    reason: str
    limitation: str | None
    adapter: str
    contract: str
    queued: bool = False
    refused: bool = False
    resulting_state: str | None = None
    result: str | None = None


@frozen
class RiskAccepted:
    reason: str


@frozen
class UncertaintyAccepted:
    reason: str
    proceed: bool


@frozen
class Waived:
    reason: str
    proceed: bool
    references: tuple[str, ...]  # The effects that may stay. None: the step itself is set aside.


@frozen
class Noted:
    text: str


@frozen
class Revealed:
    """An admin was shown a sensitive value, of the run's input or of one step."""

    field: str
    of_step: str | None = None
