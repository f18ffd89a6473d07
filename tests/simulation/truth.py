"""What really happened in the simulation, for comparison with the engine's record."""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.simulation.editions import EDITIONS, SERVICES, Service


class Broken(Exception):
    """A rule did not hold."""

    def __init__(self, check, detail):
        super().__init__(f"{check}: {detail}")
        self.check = check


def require(holds, check, detail=""):
    if not holds:
        raise Broken(check, detail)


def service_of(step):
    return SERVICES.get(step.adapter) or Service("signal")


def is_undoing(name):
    return ".withdraw" in name or ".release" in name


def ancestors(shape, name):
    names = [*shape["steps"]]
    needs = shape["steps"][name].get("needs", names[: names.index(name)][-1:])
    return [each for needed in needs for each in (needed, *ancestors(shape, needed))]


@dataclass
class StepTruth:
    flights: dict = field(default_factory=dict)  # By lease.
    sends: int = 0  # Writes that reached the wire.
    risks: int = 0
    risks_taken: int = 0
    mistakes: int = 0  # Receipts and approvals that a person got wrong.
    wrong_receipts: set = field(default_factory=set)  # The event ids of mistaken receipts.
    retracted: int = 0  # The mistakes that an admin has taken back.
    receipts: int = 0
    accepted_doubt: bool = False
    waived: bool = False
    excused: set = field(default_factory=set)
    proceed: bool = False
    stopped: bool = False
    held: bool = False  # True from a receipt until a person asks for a send.
    wait_until: float = 0.0
    undoes_input: str | None = None  # For an undoing: the input of its step when it was built.
    approvals: set = field(default_factory=set)  # The amount, and the rule's threshold.
    told: set = field(default_factory=set)  # References that a recorded report named.
    told_done: set = field(default_factory=set)
    reversed: dict = field(default_factory=dict)  # The key of each reversed reference.


@dataclass
class RunTruth:
    workflow: str
    shape: dict  # Its workflow as it was defined at the start.
    initiator: str
    confirmed: bool
    deadline: float | None
    amount: int  # As last corrected.
    stopped: bool = False

    def ancestors(self, name):
        return ancestors(self.shape, name.partition(".")[0])

    def written(self, name):
        """Return the workflow's step, for that step or one of its items."""
        return self.shape["steps"][name.partition(".")[0]]


class Truth:
    def __init__(self):
        self.edition = EDITIONS[0]
        self.runs = {}
        self.steps = defaultdict(StepTruth)  # By "RUN/STEP".
        self.windows = defaultdict(float)
        self.paused = set()
        self.disabled = set()
