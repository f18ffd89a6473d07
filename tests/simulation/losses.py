"""Seeds in which the store is lost and restored, judged by the destinations' ledger alone.

People tell the truth and accept no risk, so no step may ever have two effects at once.
python -m tests.simulation.losses FIRST END plays those seeds.
"""

import copy
import functools
import sqlite3
import sys
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from random import Random

from app.adapters.replies.perform import perform
from app.adapters.transport import WITHHELD, Gate
from app.api.projections import runs, steps
from app.definitions.load import from_document
from app.engine.commands.controls import publish
from app.engine.commands.start import Intent, start_runs
from app.engine.commands.submit import Command, submit
from app.engine.errors import Invalid
from app.engine.inbound.callbacks import RestoreInProgress, receive_callback
from app.engine.maintenance import restore
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.timers import run_timers
from app.engine.maintenance.verify import verify
from app.engine.worker.commit import commit_batch
from app.engine.worker.leases import Report, WorkerIdentity
from app.policy.access import Actor
from app.policy.actions import receipts
from app.policy.actions.availability import run_actions, step_actions
from app.policy.actions.compensation import withdrawable
from app.policy.model.attempt import may_send
from app.policy.model.enums import ActionName, Role
from tests.simulation.destinations import Destinations
from tests.simulation.editions import EDITIONS, LAG, SERVICES, TIMEOUT, adapters_of, definitions_of
from tests.simulation.stage import Stage
from tests.simulation.truth import require, service_of
from tests.simulation.workers import LEASE, SETTINGS
from tests.support.guards import SECRET, signed
from tests.support.keys import step_of

ADMIN, HAND = Actor("admin", Role.ADMIN), WorkerIdentity("worker", LEASE, SETTINGS)
_JUMPS = (1, 5, TIMEOUT, LEASE + 1, LAG + TIMEOUT, 200, 590)
_NEVER = (ActionName.RISK_DUPLICATE, ActionName.WAIT)
_RARELY = (
    ActionName.STOP,
    ActionName.WAIVE,
    ActionName.ACCEPT_UNCERTAINTY,
    ActionName.MARK_HANDLED,
)


@functools.cache
def _definitions(edition):
    """Build definitions with few revisable steps, since a restore leaves those to people."""
    document = copy.deepcopy(definitions_of(edition).document)
    for index, workflow in enumerate(document["workflows"].values()):
        for step in workflow["steps"].values() if index % 3 else ():
            del step["revisable"]
    return from_document({**document, "retention": {"after": "10m"}})


_WORKFLOWS = [
    name
    for name, shape in _definitions(EDITIONS[0]).document["workflows"].items()
    if not any(SERVICES[adapter].external for adapter in adapters_of(shape))
]


class Loss:
    def __init__(self, stage, seed, tally):
        stage.reset()
        self.stage, self.engine, self.chance, self.tally = stage, stage.engine, Random(seed), tally
        self.destinations, self.intents, self.operations = Destinations(self.chance), [], 0
        self._publish(EDITIONS[0])

    def play(self):
        self._start()
        self._moves(0, 8)
        for _ in range(self.chance.choice((1, 1, 2))):
            with closing(sqlite3.connect(":memory:")) as backup:
                since = self.stage.now
                self.stage.database.backup(backup)
                self._moves(3, 20)
                backup.backup(self.stage.database)
            restore.declare(self.engine, "admin", since, True, file=Path("backup"))
            self._publish(self.edition)  # As `serve` does.
            writes = self.tally["writes"]
            start_runs(self.engine, ADMIN, self.intents)
            self._moves(0, 6)
            require(self.tally["writes"] == writes, "no write during the pause")
            restore.lift(self.engine, "admin")
            self._moves(5, 25)
        self._look()

    def _weights(self):
        moves = {self._work: 10, self._wait: 5, self._act: 6, self._start: 0.7}
        moves |= {self._edit: 0.2, self._look: 0.2, Purger(self.engine).advance: 1}
        return moves | {self._call_back: 3}

    def _moves(self, least, most):
        moves = self._weights()
        for move in self.chance.choices(
            [*moves], moves.values(), k=self.chance.randint(least, most)
        ):
            move()

    def _start(self):
        given = {"amount": self.chance.randrange(100)}
        self.intents.append(Intent(f"r{len(self.intents)}", self.chance.choice(_WORKFLOWS), given))
        start_runs(self.engine, ADMIN, self.intents)

    def _edit(self):
        """Edit the definitions, never back to a former version: a restore could not detect that."""
        if self.edition is EDITIONS[0]:
            self._publish(self.chance.choice((EDITIONS[4], EDITIONS[6])))

    def _publish(self, edition):
        self.edition = edition
        publish(self.engine, _definitions(edition))

    def _wait(self):
        self.stage.now += self.chance.choice(_JUMPS)
        if self.chance.random() < 0.8:
            run_timers(self.engine)

    def _call_back(self):
        """Send any callback that is due, however old: a destination does not know what was lost."""
        news = enumerate(self.destinations.announcements)
        if due := [(number, *rest) for number, (at, *rest) in news if at <= self.stage.now]:
            number, adapter, body = self.chance.choice(due)
            with suppress(RestoreInProgress):
                request = signed(body, f"msg-{number}")
                self.tally[receive_callback(self.engine, adapter, *request, {"HOOK": SECRET})] += 1

    def _work(self):
        for claim in commit_batch(self.engine, HAND, busy={}).claims:
            lease, self.ends_at = claim.lease, self.stage.now
            gate = Gate(lambda t=lease: may_send(t.attempt, t.lease_until, self.stage.now))
            self.is_write = lease.attempt.kind == "write" and not lease.attempt.harmless
            try:
                perform(claim.call, self, gate, lambda: self.ends_at).send(None)
            except StopIteration as returned:
                if self.chance.random() < 0.85:  # Otherwise the worker dies during its call.
                    self.stage.now = self.ends_at
                    commit_batch(self.engine, HAND, [Report(lease, returned.value)])
            if self.is_write:
                self._judge(step_of(lease.attempt.key))

    async def exchange(self, request, timeout, gate):
        if not gate.enter():
            return WITHHELD
        self.tally["writes"] += self.is_write
        served = self.destinations.serve(request, self.stage.now)
        self.ends_at = served.ends_at
        return served.answer

    def _effects(self, step, target):
        """Return a step's effects. Withdrawals of one target count together, under any number."""
        kind = step.rstrip("-0123456789") if target else step
        made = (e for name, each in self.destinations.ledger.items() for e in each
                if name == step or (target and name.startswith(kind)))  # fmt: skip
        return [each for each in made if each.target == target and each.is_live(self.stage.now)]

    def _judge(self, step):
        for effect in self.destinations.ledger[step][-1:]:
            live = self._effects(step, effect.target)
            require(len(live) < 2, "no duplicate", live)

    def _act(self, only=None):
        chance, run_id, offers = self.chance, self.chance.choice(self.intents).id, []
        with self.engine.read_only_unmasked() as uow:
            journal = uow.find(run_id)
            run = journal.run
            for ctx in (None, *map(journal.context, run.steps)):
                found = step_actions(ctx) if ctx else run_actions(run, uow.global_state)
                offers += [
                    (name, ctx, self._fields(name, ctx))
                    for name, action in found.items()
                    if action.available and name not in _NEVER and only in (None, name)
                    if name not in _RARELY or chance.random() < 0.04
                ]
        if offers:
            name, ctx, fields = chance.choice(offers)
            self.operations += 1
            revision, step = (ctx.step.revision, ctx.step.name) if ctx else (run.revision, None)
            with suppress(Invalid):
                command = Command(f"op-{self.operations}", revision, name, run_id, step, fields)
                self.tally[name] += submit(self.engine, ADMIN, command).refusal is None

    def _fields(self, name, ctx):
        if name is ActionName.REVISE:
            return {"input": {"amount": self.chance.randrange(100)}}
        if name is ActionName.WITHDRAW:
            return {"reference": withdrawable(ctx)[0]}
        if name is ActionName.RETRACT:
            return {"receipt": self.chance.choice(ctx.step.receipts), "reason": "Unsure."}
        if name is not ActionName.ATTACH_RECEIPT:
            return {"reason": "Decided.", "proceed": self.chance.random() < 0.5}
        made = self._effects(f"{ctx.run.id}/{ctx.step.name}", ctx.step.target)
        said = {"input_digest": receipts.compared_input(ctx), "observed_at": self.stage.now}
        said |= {"source": "the ledger", "reason": "Looked.", "finding": "absent"}
        if made:
            said |= {"finding": "exists", "reference": made[0].reference}
            said |= {"target": ctx.step.target, "resulting_state": "undone"}
        return said

    def _look(self):
        require(not (found := verify(self.engine).differences), "verify finds nothing", found)
        with self.engine.read_only() as uow:
            for journal in (uow.find(intent.id) for intent in self.intents):
                runs.run_view(journal, ADMIN)
                self.tally["purged"] += journal.run.purged
                for name, step in journal.run.steps.items():
                    steps.detail(journal, name, ADMIN)
                    self._look_at(journal.run, step)
        crashes = self.stage.database.execute("SELECT fact FROM events WHERE kind = 'Crashed'")
        require(not (found := crashes.fetchall()), "our own code never raises", found)

    def _look_at(self, run, step):
        self.tally[step.ending] += 1
        made = self._effects(f"{run.id}/{step.name}", step.target)
        is_unmade = step.ending in ("skipped", "verified_absence")
        is_unmade |= step.state == "rejected" and not step.in_flight
        is_a_write = service_of(step).mode == "write"
        require(not (is_unmade and is_a_write and made), "no false absence", (step.name, made))


def play(seeds):
    tally = Counter()
    with closing(Stage()) as stage:
        for seed in seeds:
            try:
                Loss(stage, seed, tally).play()
            except Exception as error:
                error.add_note(f"In seed {seed}.")
                raise
    return tally


if __name__ == "__main__":
    print(play(range(int(sys.argv[1]), int(sys.argv[2]))))
