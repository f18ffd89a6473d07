"""Runs applications and relays, and kills them with SIGKILL at random moments.

python crashes.py URL SEED

Each is a fork of this process, which saves starting Python hundreds of times.
"""

import itertools
import json
import os
import random
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from counterfoil_client import Counterfoil, Refused, outbox
from counterfoil_client.outbox.__main__ import main

from tests.integration.outbox.shop import connect

URL, SEED = sys.argv[1:]
KILLS, MOST_KILLS, EACH_AT_LEAST = 50, 2000, 3


def application(name, begun):
    """Place orders, and roll a third of them back. Note each in the file `begun` first."""
    chance, conn = random.Random(name), connect(URL)
    for number in itertools.count():
        n = f"{name}-{number}"
        commits, makes_id = chance.random() < 2 / 3, chance.random() < 1 / 3
        run_id = f"own-{n}" if makes_id else f"order-{n}"
        conn.execute(f"INSERT INTO orders (id) VALUES ('{run_id}')")
        outbox.enqueue(conn, *(("own", None) if makes_id else ("order", run_id)), {"n": n})
        os.write(begun, f"{run_id} {'commit' if commits else 'rollback'}\n".encode())
        time.sleep(chance.uniform(0, 0.04))
        conn.commit() if commits else conn.rollback()
        time.sleep(chance.uniform(0, 0.05))


def relay(*_):
    main(["relay", "--database", URL, "--interval", "0.02"])


def fork(work, *arguments):
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == -signal.SIGKILL


def is_submitted_and_not_deleted():
    with closing(connect(URL)) as conn:
        first = conn.execute("SELECT run_id FROM counterfoil_outbox ORDER BY number").fetchone()
    with closing(Counterfoil()) as counterfoil, suppress(Refused):
        return bool(first and first[0] and counterfoil.get(first[0]))
    return False


def was_killed_before_its_commit(name):
    lines = Path(f"begun-{SEED}").read_text().splitlines()
    mine = [line.split() for line in lines if f"-{name}-" in line]
    if not mine or mine[-1][1] != "commit":
        return False
    with closing(connect(URL)) as conn:
        return not conn.execute(f"SELECT 1 FROM orders WHERE id = '{mine[-1][0]}'").fetchone()


def run():
    chance, seen = random.Random(SEED), Counter()
    begun = os.open(f"begun-{SEED}", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    new_names = (f"{SEED}.{number}" for number in itertools.count())
    works = [application, application, relay, relay]
    names = [next(new_names) for _ in works]
    pids = [fork(work, name, begun) for work, name in zip(works, names, strict=True)]
    # Go on until the two moments that matter most have each been hit several times.
    while seen["kills"] < KILLS or min(seen["uncommitted"], seen["undeleted"]) < EACH_AT_LEAST:
        assert seen["kills"] < MOST_KILLS
        time.sleep(chance.uniform(0, 0.08))
        # Sometimes both relays are killed, since one would hide what the other left behind.
        chosen = chance.choice([[0], [1], [2], [3], [2, 3]])
        for index in chosen:
            kill(pids[index])
            seen["kills"] += 1
            seen["uncommitted"] += was_killed_before_its_commit(names[index])
        seen["undeleted"] += len(chosen) == 2 and is_submitted_and_not_deleted()
        for index in chosen:
            names[index] = next(new_names)
            pids[index] = fork(works[index], names[index], begun)
    for pid in pids:
        kill(pid)
    print(json.dumps(seen))


run()
