"""How a run and its steps' inputs move on, and what befalls the store."""

from app.policy.attempt import Observation
from app.policy.frozen import frozen
from app.policy.step import Demand
from app.policy.vocabulary import Direction, Ending, ErrorCode, State


@frozen
class Started:
    workflow: str
    version: str
    input: str
    test: bool = False
    confirm_by: float | None = None
    deadline: float | None = None
    key_seed: str | None = None


@frozen
class Confirmed:
    deadline: float | None


@frozen
class Expired:
    """Nobody confirmed the proposal in time."""


@frozen
class Overdue:
    """The run's deadline passed."""


@frozen
class Stopped:
    """No further write begins for this step or, without one, for the run's forward steps."""


@frozen
class Closed:
    """Nothing is owed."""


@frozen
class Reopened:
    """Something changed after the run had closed."""


@frozen
class Linked:
    """Creates a withdrawal or a release."""

    direction: Direction
    adapter: str
    parent: str
    target: str


@frozen
class InputBuilt:
    input: str


@frozen
class InputCorrected:
    """The step's input follows a correction of the run's."""

    input: str | None  # None if it cannot be built from the corrected one.
    new_key: bool = False


@frozen
class InputFailed:
    code: ErrorCode
    detail: str
    known: int


@frozen
class Screened:
    rules: str
    demands: tuple[Demand, ...]


@frozen
class Concluded:
    state: State
    ending: Ending | None = None


@frozen
class Crashed:
    """Counterfoil's own code raised while it worked on the run."""

    trace: str
    seen: Observation | None = None  # The report that it was recording, of the event's cause.


@frozen
class Purged:
    """Retention removed the run's payloads, and the free text of the events before this one."""
