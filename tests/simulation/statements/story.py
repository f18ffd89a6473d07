"""Many runs of one adapter, settled by statements and bulk actions, and judged by the ledger.

People tell the truth, except about the interval and the account that a statement covers. They
accept no risk, so no step may ever have two effects at once. Previews are applied late, twice and
after retries, among reversals, retractions, revisions, restores and purges.
"""

import functools
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from app.definitions.load import from_document
from app.engine.commands import bulk, bulk_preview
from app.engine.commands.controls import publish
from app.engine.commands.start import Intent, start_runs
from app.engine.errors import NotFound
from app.engine.inbound.callbacks import SendAgain
from app.engine.maintenance import restore
from app.engine.maintenance.retention import Purger
from app.engine.maintenance.timers import run_timers
from app.engine.statements import preview
from app.policy.actions.bulk import ACTIONS, BulkState
from app.policy.model.enums import ActionName
from app.policy.statements.model import Group, Layout, Why
from app.storage.runtime import bulks
from tests.simulation.editions import EDITIONS, LAG, SERVICES, TIMEOUT, Edition, adapter_of
from tests.simulation.losses import ADMIN, Loss
from tests.simulation.statements import exports
from tests.simulation.truth import require
from tests.simulation.workers import LEASE

_ADAPTERS = ("opaque", "opaque", "keyed", "finder", "calling", "calling", "queued-opaque")
_UNDO = "undo-opaque"
_LAYOUT = Layout("Text", (), "Id", (("Status", "booked"),), False, LAG)
_USUAL, _MOVED = EDITIONS[1], replace(EDITIONS[1], route="v2")
_FIRST = (_USUAL, _USUAL, Edition(approval_above=30), Edition(mistake="reference"))
_IN_BULK = (ActionName.CHECK, ActionName.RETRY, ActionName.APPROVE, ActionName.ADOPT)
_BRIEF = 2.0
_STEPS = f"SELECT {', '.join(bulks.Member._fields)} FROM bulk_steps WHERE bulk = ? AND run <> ''"
REQUIRED = {
    "statement": [*exports.KINDS, "pending row", "applied twice", "left alone", "settled all"],
    "reconciled": [Group.FOUND, Group.ABSENT],
    "bulk": [*_IN_BULK, "cancelled"],
}


@functools.cache
def _definitions(adapter, edition):
    given = {"amount": "{{ input.amount }}", "target": "{{ reference }}"}
    step = {"adapter": adapter, "withdraw": {"adapter": _UNDO, "input": given}}
    rule = {"adapter": adapter, "when": "{{ input.amount > 30 }}", "then": "approval"}
    return from_document(
        {
            "adapters": {
                name: {**adapter_of(name, SERVICES[name], edition), "breaker": False}
                for name in (adapter, _UNDO)
            },
            "workflows": {
                "fixed": {"steps": {"s0": step}},
                "revisable": {"steps": {"s0": {**step, "revisable": ["amount"]}}},
            },
            "policy": {"large": rule} if edition.approval_above else {},
            "retention": {"after": "10m"},
        }
    )


class StatementStory(Loss):
    def __init__(self, stage, seed, trace=None):
        self.adapter, self._trace = _ADAPTERS[seed // 10 % len(_ADAPTERS)], trace
        super().__init__(stage, seed, Counter())
        self.destinations.fates = [3, 3, 3, self.chance.choice((0, 1)), 0.3, 0, 0]
        self.sent_at, self.returned = {}, set()
        self._files, self._previews, self._applied = [], [], set()
        self._is_restored = False

    def play(self):
        chance = self.chance
        self._publish(chance.choice(_FIRST))
        self._start()
        self._start_and_work()
        if self.edition is not _USUAL and chance.random() < 0.6:
            self._in_bulk(ActionName.ADOPT if self.edition.mistake else ActionName.APPROVE)
        self._some_moves(4)
        if chance.random() < 0.15:
            self._lose_the_store()
        self._some_moves(5)
        if self.edition.route == _USUAL.route:
            self._settle_all()
        self._look()
        # The tallies that `Loss` keeps for itself have no group.
        return Counter({key: n for key, n in self.tally.items() if isinstance(key, tuple)})

    def _say(self, *said):
        if self._trace:
            self._trace(" ".join(map(str, (f"{self.stage.now % 1e6:9.1f}", *said))))

    def _some_moves(self, count):
        moves = {self._work: 3, self._start_and_work: 4, self._wait: 4, self._act: 2}
        moves |= {self._reconcile: 4, self._in_bulk: 3, self._apply_an_old_preview: 2}
        moves |= {self._edit: 0.7, Purger(self.engine).advance: 0.5}
        if SERVICES[self.adapter].calls_back:
            moves |= {self._call_back: 2, self._reverse: 3}
        for move in self.chance.choices([*moves], moves.values(), k=count):
            self._say(move.__name__)
            move()

    def _publish(self, edition):
        self.edition = edition
        publish(self.engine, _definitions(self.adapter, edition))

    def _edit(self):
        """Correct the definitions, or else move to another account. Never go back."""
        self._publish(_MOVED if self.edition in (_USUAL, _MOVED) else _USUAL)

    def _start(self):
        workflow, amount = self.chance.choice(("fixed", "revisable")), self.chance.randrange(100)
        self.intents.append(Intent(f"r{len(self.intents)}", workflow, {"amount": amount}))
        start_runs(self.engine, ADMIN, self.intents[-1:])

    def _start_and_work(self):
        self._start()
        self._work()

    def _work(self):
        self._claimed_at = self.stage.now
        super()._work()

    async def exchange(self, request, timeout, gate):
        """Note where each effect comes in a statement: a write that hung comes when it arrived."""
        began_at = self.stage.now
        answer = await super().exchange(request, timeout, gate)
        for effects in self.destinations.ledger.values():
            for effect in (each for each in effects if each.reference not in self.sent_at):
                is_brief = self.ends_at - self._claimed_at <= _BRIEF
                at = self._claimed_at if is_brief else self.chance.choice((began_at, self.ends_at))
                self.sent_at[effect.reference] = at
                self._say("made", effect, "at", at % 1e6)
        return answer

    def has_heard_of(self, effect):
        query = "SELECT 1 FROM effects WHERE reference = ?"
        return self.stage.database.execute(query, [effect.reference]).fetchone()

    def _reverse(self):
        """Return a payment. The callback comes later, or never, and may lack the key."""
        now, ledger = self.stage.now, self.destinations.ledger
        standing = [
            (effects, at)
            for effects in ledger.values()
            for at, each in enumerate(effects)
            if each.place[2] == self.adapter and each.is_done(now) and each.visible_at <= now
        ]
        if standing:
            effects, at = self.chance.choice(standing)
            effect = effects[at] = replace(effects[at], refused=True, decided_at=now)
            self.returned.add(effect.reference)
            key = self.chance.choice((effect.key, None))
            body = {"type": "returned", "key": key, "id": effect.reference}
            self.destinations.announcements.append((now, self.adapter, body))
            self._call_back()

    def _call_back(self):
        with suppress(SendAgain):
            super()._call_back()

    def _lose_the_store(self):
        with closing(sqlite3.connect(":memory:")) as backup:
            since = self.stage.now
            self.stage.database.backup(backup)
            self._some_moves(5)
            backup.backup(self.stage.database)
        self._say("The store is restored")
        restore.declare(self.engine, "admin", since, True, file=Path("backup"))
        self._publish(self.edition)
        start_runs(self.engine, ADMIN, self.intents)
        self._reconcile()
        restore.lift(self.engine, "admin")
        self._is_restored = True

    def _reconcile(self):
        chance = self.chance
        if chance.random() < 0.6:  # Without time to settle, hardly any statement could mislead.
            self.stage.now += LAG + TIMEOUT + 1
        if self._files and chance.random() < 0.2:
            file = chance.choice(self._files)
            if file.kind == "complete":  # The same file again, as if it were still up to date.
                file = replace(file, end=self.stage.now)
        else:
            adapter = _UNDO if chance.random() < 0.1 else self.adapter
            self._files.append(file := exports.export(self, chance.choice(exports.KINDS), adapter))
        statement_id = self._preview(file)
        if chance.random() < 0.3:  # The steps may be sent again before the preview is applied.
            self._in_bulk(ActionName.RETRY)
        if chance.random() < 0.7:
            self._apply(statement_id)

    def _preview(self, file):
        statement_id = self._new_id()
        self._say(statement_id, file)
        request = preview.Request(
            statement_id, file.adapter, "s.csv", _LAYOUT, file.start, file.end
        )
        preview.preview(self.engine, ADMIN, request, file.content)
        self.tally["statement", file.kind] += 1
        self.tally["statement", "pending row"] += b",pending" in file.content
        for name, entry, _ in self._entries(statement_id):
            made = self.destinations.ledger[name]
            if entry.group in (Group.FOUND, Group.DUPLICATED, Group.CONFIRMED):
                is_real = {*entry.references} <= {each.reference for each in made}
                require(is_real, "a statement finds only the step's own effects", entry)
            if entry.group is Group.ABSENT:
                self._check_absent(name)
        return statement_id

    def _entries(self, statement_id):
        with self.engine.read_only() as uow:
            members = [
                *map(bulks.Member._make, self.stage.database.execute(_STEPS, [statement_id]))
            ]
            entries = [*preview.entries_of(uow, members)]
        return [(f"{m.run}/{m.step}", e, m.outcome) for m, e in zip(members, entries, strict=True)]

    def _check_absent(self, name):
        live = [each for each in self.destinations.ledger[name] if each.is_live(self.stage.now)]
        require(not live, "no false absence", live)

    def _new_id(self):
        self._previews.append(f"bulk-{len(self._previews)}")
        return self._previews[-1]

    def _in_bulk(self, action=None):
        chance = self.chance
        action = action or chance.choice((*_IN_BULK * 3, *[ActionName.RETRY] * 6, *ACTIONS))
        if action is ActionName.ADOPT and self.edition.mistake:
            self._edit()
        request = bulk_preview.Request(self._new_id(), action, "", "Decided.")
        self._say(request)
        bulk_preview.preview(self.engine, ADMIN, request, {})
        if chance.random() < 0.1:
            before = self._events()
            bulk.confirm(self.engine, ADMIN, request.id, None)
            bulk.cancel(self.engine, ADMIN, request.id)
            self._apply(request.id)
            require(self._events() == before, "a cancelled bulk action does nothing more")
            self.tally["bulk", "cancelled"] += 1
        elif chance.random() < 0.8:
            self._apply(request.id)
            self._work()

    def _apply_an_old_preview(self):
        if self._previews:
            with suppress(NotFound):  # A restore lost it, or it has been purged.
                self._apply(self.chance.choice(self._previews))

    def _apply(self, bulk_id):
        self._say("applies", bulk_id)
        before = self._events()
        bulk.confirm(self.engine, ADMIN, bulk_id, None)
        while (stored := self._stored(bulk_id))[1].state is BulkState.RUNNING:
            bulk.advance(self.engine, bulk_id)
        if bulk_id in self._applied:
            require(self._events() == before, "applying twice changes nothing", bulk_id)
            self.tally["statement", "applied twice"] += stored[0].action == preview.ACTION
            return
        self._applied.add(bulk_id)
        with self.engine.store.read() as conn:
            outcomes = bulks.count_outcomes(conn, bulk_id, stored[1].state)
        require("execution_failed" not in outcomes, "our own code never raises", bulk_id)
        if stored[0].action != preview.ACTION:
            self.tally["bulk", stored[0].action] += outcomes.get(bulks.ACCEPTED, 0)
            return
        self.tally["statement", "left alone"] += bool(outcomes.keys() - {bulks.ACCEPTED})
        for name, entry, outcome in self._entries(bulk_id):
            if outcome == bulks.ACCEPTED:
                self.tally["reconciled", entry.group] += 1
                if entry.group is Group.ABSENT:
                    self._check_absent(name)

    def _stored(self, bulk_id):
        with self.engine.store.read() as conn:
            return bulk.stored(conn, bulk_id)

    def _events(self):
        return self.stage.database.execute("SELECT count(*) FROM events").fetchone()[0]

    def _settle_all(self):
        """Check that one complete statement settles every doubt that the ledger can settle."""
        self._say("All is calm")
        self.destinations.recover()
        self._publish(_USUAL)
        self._work()
        self._let_writes_settle()
        self._start_and_work()  # Its effect shows that the file reaches past every doubt.
        self._let_writes_settle()
        self._preview(exports.export(self, self.chance.choice(exports.KINDS[1:]), self.adapter))
        file = exports.export(self, "complete", self.adapter)
        statement_id = self._preview(file)
        last = self.destinations.ledger[f"{self.intents[-1].id}/s0"]
        is_proven = any(each.is_done(self.stage.now) for each in last) and not self._is_restored
        for name, entry, _ in self._entries(statement_id):
            require(entry.group is not Group.MISSING, "a complete statement lacks nothing", entry)
            # A refused or returned effect leaves a row that could be the step's.
            is_plain = not any(each.refused for each in self.destinations.ledger[name])
            doubts = self._doubts_of(name)
            is_earlier = entry.run != self.intents[-1].id and all(
                each.may_send_until <= self._claimed_at for each in doubts
            )
            # A retracted absence can leave a doubt beside an effect, or beside a doubt about
            # another request. No statement ends that.
            is_alone = entry.why is not Why.HAS_EFFECT and len({d.binding for d in doubts}) < 2
            if is_proven and is_plain and is_earlier and is_alone:
                is_settled = entry.group not in (Group.UNDECIDED, Group.AMBIGUOUS)
                require(is_settled, "a complete statement settles a doubt", entry)
        self.tally["statement", "settled all"] += is_proven
        rival = self._preview(file) if self.chance.random() < 0.3 else statement_id
        self._apply(statement_id)
        self._in_bulk(ActionName.RETRY)
        self._apply(rival)

    def _doubts_of(self, name):
        run, _, step = name.partition("/")
        with self.engine.read_only_unmasked() as uow:
            return uow.find(run).run.steps[step].evidence.doubts

    def _let_writes_settle(self):
        self.stage.now += LEASE + 2 * TIMEOUT + 3 * LAG
        run_timers(self.engine)
