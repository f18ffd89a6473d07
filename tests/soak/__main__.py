"""Run the soak. It exits with 1 if Counterfoil broke a promise."""

import contextlib
import http.client
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import click
from sqlalchemy import NullPool, create_engine, inspect

from tests.soak import checks
from tests.soak.service import ADAPTERS, DEFINITIONS, HANG, Service
from tests.support.destination import Destination
from tests.support.stack import Stack, until

_LEASE = ("--lease", "4s")
_BATCH, _PAGE = 10, 1000
_PATIENCE = 180  # Seconds. Only a soak that has already failed waits this long.
_FAULTS_SHOWN = 50


class Soak:
    def __init__(self, stack, service, workers):
        self.stack, self.service = stack, service
        self.acknowledged, self.faults = [], []
        self.processes = [self._start(number) for number in range(1 + workers)]
        stack.token("admin")

    def _start(self, number):
        """Start the server, which is number 0, or a worker."""
        if number == 0:
            self.stack.port = 0  # Another program may have taken the old port.
            return self.stack.serve(*_LEASE)
        worker = self.stack.spawn("worker", *_LEASE)
        until(lambda: worker.pid in self.stack.workers(), "a worker to start", _PATIENCE)
        return worker

    def submit(self, runs):
        """Start the runs in batches. Return those that a killed server did not acknowledge."""
        for at in range(0, len(runs), _BATCH):
            batch = runs[at : at + _BATCH]
            try:
                answer = self.stack.api("POST", "/run-batches", {"runs": batch})
            except (OSError, ValueError, http.client.HTTPException):
                return runs[at:]
            assert answer.status in (200, 201), answer.text
            self.acknowledged += [run["id"] for run in batch]
        return []

    def submit_and_kill(self, runs, chance):
        """Kill one process while these runs are being submitted and sent, and start it again.

        The moment is a number of writes, not a time, so that a machine of any speed is busy then.
        """
        writes = self.service.write_count() + int(chance.uniform(0.05, 0.6) * len(runs))
        victim = chance.randrange(len(self.processes))
        with ThreadPoolExecutor(1) as pool:
            submitting = pool.submit(self.submit, runs)
            until(lambda: self.service.write_count() >= writes, "more writes", _PATIENCE)
            self.check_alive()
            self.stack.kill(self.processes[victim])
        self.processes[victim] = self._start(victim)
        assert not self.submit(submitting.result()), "The server does not answer."

    def check_alive(self):
        for process in self.processes:
            assert process.poll() is None, f"{process.args} exited with {process.returncode}."

    def wait_for_rest(self):
        """Wait until every step is resolved or a dead letter. The checks report any other."""
        count, give_up_at = self.stack.count, time.monotonic() + _PATIENCE
        while count("state=resolved") + count("dead=true") < count("sort=oldest"):
            if time.monotonic() > give_up_at:
                break
            time.sleep(0.5)
        time.sleep(HANG)  # A write that still hangs at the destination may yet make its effect.

    def steps(self):
        offsets = range(0, len(self.acknowledged), _PAGE)
        pages = (self.stack.get(f"/steps?limit={_PAGE}&offset={at}") for at in offsets)
        return {step["run"]: step for page in pages for step in page["items"]}

    def play(self, count, kills, chance):
        """Return the steps as they ended, by run id, and fill `faults`."""
        runs = [_run(number) for number in range(count)]
        for number in range(kills):
            self.submit_and_kill(runs[number::kills], chance)
        if not kills:
            assert not self.submit(runs), "The server does not answer."
        self.wait_for_rest()
        self.check_alive()
        steps = self.steps()
        self.stack.close()
        self.faults += checks.faults(self.acknowledged, steps, self.service.ledger)
        if (verified := self.stack.cli("verify")).returncode:
            self.faults.append(f"Failed verify: {verified.stdout}{verified.stderr}")
        if "Traceback" in self.stack.log():
            self.faults.append("Traceback: see the log.")
        return steps


def _run(number):
    workflow = ADAPTERS[Random(number).randrange(len(ADAPTERS))]
    run_id = f"{workflow}-{number}"
    return {"id": run_id, "workflow": workflow, "input": {"run": run_id}}


def _empty_database(context, parameter, url):
    """Refuse a database that is in use, since the soak would replace its definitions."""
    if url and not url.startswith("postgresql"):
        raise click.BadParameter("Give a PostgreSQL URL, or leave it out for SQLite.")
    if url and inspect(create_engine(url, poolclass=NullPool)).get_table_names():
        raise click.BadParameter("That database has tables. The soak needs an empty one.")
    return url


def _listed(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common())


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--count", type=click.IntRange(1), default=1000, help="Runs, of one step each.")
@click.option("--kills", type=click.IntRange(0), default=10, help="Processes to SIGKILL.")
@click.option("--workers", type=click.IntRange(0), default=1, help="Besides the server's own.")
@click.option("--database", callback=_empty_database, help="The URL of an empty PostgreSQL one.")
@click.option("--seed", default=1, help="Chooses the failures and the kills.")
@click.option("--break-contract", is_flag=True, help="The destination lies, so the soak must fail.")
def main(count, kills, workers, database, seed, break_contract):
    # The processes have sessions of their own, and would otherwise outlive a terminated soak.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began_at, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix="counterfoil-soak-"))
    print(f"Seed {seed}. The log is in {folder}, which is removed if the soak passes.", flush=True)
    with (
        contextlib.closing(Destination()) as destination,
        contextlib.closing(Stack(folder, database, URL=destination.url)) as stack,
    ):
        service = Service(destination, seed, break_contract)
        soak = Soak(stack.define(DEFINITIONS), service, workers)
        steps = soak.play(count, kills, Random(seed)).values()
    print(f"{count} runs, {service.write_count()} writes and {kills} kills", end=" ")
    print(f"in {time.monotonic() - began_at:.0f} s.\nFailures: {_listed(service.failures)}")
    for name in ADAPTERS:
        ends = Counter(step["ending"] or step["state"] for step in steps if step["adapter"] == name)
        print(f"{name}: {_listed(ends)}")
    if soak.faults:
        print(*soak.faults[:_FAULTS_SHOWN], sep="\n")
        sys.exit(f"Faults: {_listed(Counter(fault.partition(':')[0] for fault in soak.faults))}")
    shutil.rmtree(folder)
    print("No faults.")


if __name__ == "__main__":
    main()
