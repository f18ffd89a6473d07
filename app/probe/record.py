"""Records a probe's calls, and derives what it may send next and which effects it has left."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum, auto

from app.policy.model.attempt import Observation
from app.policy.model.contract import Contract
from app.policy.model.enums import ErrorCode, Kind, Mode, Outcome
from app.policy.model.frozen import frozen

_STILL_RUNNING = 409


class Trial(StrEnum):
    """One experiment of the probe. Each has its own key, and a withdrawal has one per effect."""

    REPEAT = auto()  # Its first write is the probe's first, whatever the contract.
    UNUSED_KEY = auto()  # Looked up, and never written.
    CONCURRENT = auto()
    DROPPED_REPLY = auto()
    KEY_LIFETIME = auto()
    WITHDRAWAL = auto()


class Halt(StrEnum):
    INTERRUPTED = auto()
    RATE_LIMITED = auto()


class Undo(StrEnum):
    NONE = auto()
    READY = auto()
    QUEUES = auto()  # Like READY, but its reference only means that the withdrawal is queued.
    NEEDS_A_RUN = auto()  # Its input is made from other steps, or from a run's own input.


@dataclass(frozen=True)
class Sent:
    trial: Trial
    kind: Kind
    key: str
    began_at: float
    observation: Observation
    key_uuid: str | None = None
    target: str | None = None  # The reference of the effect that is withdrawn or polled.
    hung_up: bool = False

    @property
    def succeeded(self) -> bool:
        return self.observation.outcome is Outcome.SUCCEEDED

    @property
    def was_limited(self) -> bool:
        return self.observation.code is ErrorCode.RATE_LIMITED

    @property
    def arrived(self) -> bool:
        return self.observation.outcome is not Outcome.NOT_SENT and not self.was_limited


@frozen
class Record:
    contract: Contract
    max_wait: float  # The limit on each wait, in seconds.
    undo: Undo = Undo.NONE
    declares_rejections: bool = False
    lookups_differ: bool = True  # False if lookups search by an input that several keys share.
    sent: tuple[Sent, ...] = ()
    halt: Halt | None = None

    def of(self, trial: Trial, kind: Kind) -> list[Sent]:
        return [each for each in self.sent if (each.trial, each.kind) == (trial, kind)]

    def writes(self, trial: Trial) -> list[Sent]:
        return [each for each in self.of(trial, Kind.WRITE) if each.arrived]

    def made(self, trial: Trial) -> tuple[str, ...]:
        return _references(each for each in self.writes(trial) if each.succeeded)

    def listed(self, trial: Trial) -> tuple[str, ...]:
        """Return the references that lookups listed, or none if they confuse keys."""
        return () if strays(self) else _references(self.of(trial, Kind.LOOKUP))


WRITTEN = (Trial.REPEAT, Trial.CONCURRENT, Trial.DROPPED_REPLY, Trial.KEY_LIFETIME)


def repeats_for(contract: Contract) -> float | None:
    """Return how long after the first send a worker may begin a repeat (evidence rule 4)."""
    if contract.holds_for is None or contract.holds_for <= contract.timeout:
        return None
    return contract.holds_for - contract.timeout


def planned(record: Record) -> list[Trial]:
    """Return the trials that the contract calls for.

    Only declared guarantees are tried, since a repeat without a key would make a duplicate.
    """
    span = repeats_for(record.contract)
    if span is None:
        return [Trial.REPEAT, *[Trial.DROPPED_REPLY] * bool(record.contract.lookup)]
    return [t for t in WRITTEN if t is not Trial.KEY_LIFETIME or span <= record.max_wait]


def may_send(record: Record, trial: Trial, kind: Kind, now: float) -> bool:
    """Decide, just before the first byte, whether a call may be sent.

    A write is repeated only for as long as a worker would repeat it.
    """
    if record.halt:
        return False
    earlier = record.writes(trial) if kind is Kind.WRITE and trial in WRITTEN else []
    return not earlier or now < earlier[0].began_at + (repeats_for(record.contract) or 0.0)


def duplicates(record: Record, trial: Trial) -> tuple[str, ...]:
    """Return a trial's references if it made several effects.

    Replies and lookups are counted separately, since they may name one effect differently.
    """
    most = max(record.made(trial), record.listed(trial), key=len)
    return most if len(most) > 1 else ()


def may_go_on(record: Record) -> bool:
    """Return whether to run more trials. After one duplicate, they would only make more."""
    return bool(record.made(Trial.REPEAT)) and not any(duplicates(record, t) for t in WRITTEN)


def may_hang_up(record: Record) -> bool:
    """Allow a hang-up only if a repeat can finish the work and a lookup can count the effects."""
    return repeats_for(record.contract) is not None and is_counted(record, Trial.REPEAT)


def strays(record: Record) -> tuple[str, ...]:
    """Return the references that lookups listed under a key that did not create them."""
    found = list(_references(record.of(Trial.UNUSED_KEY, Kind.LOOKUP)))
    for trial in WRITTEN:
        others = {made for other in WRITTEN if other is not trial for made in record.made(other)}
        others -= {*record.made(trial)}
        found += [each for each in _references(record.of(trial, Kind.LOOKUP)) if each in others]
    return tuple(dict.fromkeys(found))


def is_shared(record: Record, reference: str) -> bool:
    return sum(reference in record.made(trial) for trial in WRITTEN) > 1


def names_effects(record: Record, trial: Trial) -> bool:
    """Return whether a second effect would have had a different reference."""
    return not any(
        is_shared(record, reference) or any(key and key in reference for key in (w.key, w.key_uuid))
        for w in record.writes(trial)
        for reference in w.observation.references
    )


def is_counted(record: Record, trial: Trial) -> bool:
    """Return whether a lookup that began after the last write listed every known effect."""
    made, last_at = (
        record.made(trial),
        max((w.observation.ended_at for w in record.writes(trial)), default=0),
    )
    return (
        bool(record.listed(trial))
        and names_effects(record, trial)
        and any(
            look.began_at >= last_at
            and look.observation.references
            and {*made} <= {*look.observation.references}
            for look in record.of(trial, Kind.LOOKUP)
        )
    )


def may_hide_an_effect(record: Record, trial: Trial) -> bool:
    writes, made = record.writes(trial), record.made(trial)
    is_unclear = any(
        w.observation.outcome is Outcome.UNCLEAR
        and not (made and w.observation.status == _STILL_RUNNING)
        for w in writes
    )
    is_blind = sum(w.succeeded for w in writes) > 1 and not names_effects(record, trial)
    return (is_unclear or is_blind) and not is_counted(record, trial)


def refused(record: Record, trial: Trial) -> set[str | None]:
    """Return the references of queued work that the destination later rejected."""
    return {
        p.target for p in record.of(trial, Kind.POLL) if p.observation.outcome is Outcome.REJECTED
    }


def to_withdraw(record: Record) -> list[tuple[Trial, str]]:
    """Return the effects to withdraw: only those that replies to the probe's writes named.

    A faulty lookup could list anybody's effects.
    """
    if record.undo not in (Undo.READY, Undo.QUEUES):
        return []
    return [
        (trial, reference)
        for trial in WRITTEN
        for reference in record.made(trial)
        if reference not in refused(record, trial) and not is_shared(record, reference)
    ]


class Fate(StrEnum):
    STANDS = auto()
    MAY_EXIST = auto()
    WITHDRAWAL_OPEN = auto()
    WITHDRAWN = auto()


@dataclass(frozen=True)
class Effect:
    key: str
    key_uuid: str | None
    reference: str | None
    fate: Fate
    withdrawal: str | None = None  # The withdrawal's reference.


def effects(record: Record) -> list[Effect]:
    found = []
    for trial in WRITTEN if record.contract.mode is Mode.WRITE else ():
        for write in record.writes(trial)[:1]:
            for reference in dict.fromkeys((*record.made(trial), *record.listed(trial))):
                if reference not in refused(record, trial):
                    found.append(
                        Effect(write.key, write.key_uuid, reference, *_fate(record, reference))
                    )
            if may_hide_an_effect(record, trial):
                found.append(Effect(write.key, write.key_uuid, None, Fate.MAY_EXIST))
    return found


def withdrawal_of(record: Record, reference: str) -> list[Sent]:
    return [s for s in record.sent if s.trial is Trial.WITHDRAWAL and s.target == reference]


def _fate(record: Record, reference: str) -> tuple[Fate, str | None]:
    calls = [each for each in withdrawal_of(record, reference) if each.arrived]
    if not calls or calls[-1].observation.outcome is Outcome.REJECTED:
        return Fate.STANDS, None
    last, named = calls[-1], next(iter(_references(calls)), None)
    is_done = last.succeeded and (record.undo is not Undo.QUEUES or last.kind is Kind.POLL)
    return Fate.WITHDRAWN if is_done else Fate.WITHDRAWAL_OPEN, named


def _references(calls: Iterable[Sent]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found for each in calls for found in each.observation.references))
