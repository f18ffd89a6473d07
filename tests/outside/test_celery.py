"""The Celery example, on a few orders: a real worker on a real Redis."""

import json
import os
import subprocess
from pathlib import Path

from tests.outside.environment import program
from tests.support.destination import created, reply
from tests.support.stack import COMMAND

ROOT = Path(__file__).parents[2]
ONE_ORDER = """
import json, sys
from examples.celery.compare import deliver, stack

with stack(sys.argv[1], sys.argv[2], 1) as (queue, _):
    succeeded = deliver(queue, {"guarded": [{"kind": "opaque", "order": "o-1"}]})["o-1"]
    [worker] = queue.control.inspect(timeout=30, limit=1).stats().values()
print(json.dumps([succeeded, worker["total"]["guarded"]]))
"""


def output_of(*arguments):
    done = subprocess.run(
        [program(), *arguments],
        cwd=ROOT,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "client")))},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_guarded_task_waits_as_long_and_as_often_as_it_is_told(destination):
    limits = [reply(429, {}, Retry_After=wait) for wait in "6111111"]
    destination.on("POST /opaque", *limits, created())
    succeeded, deliveries = output_of("-c", ONE_ORDER, destination.url, COMMAND)
    assert (succeeded, len(destination.got("POST /opaque"))) == (True, 8)
    assert deliveries <= 10


def test_duplicates_that_celerys_retries_make_are_gone_once_guarded():
    flags = ["--orders", "24", "--concurrency", "4", "--counterfoil", COMMAND, "--json"]
    unguarded, guarded = output_of("-m", "examples.celery.compare", *flags).values()
    assert unguarded["duplicated"] > 0
    assert (guarded["duplicated"], guarded["misreported"]) == (0, 0)
    assert guarded["missing"] <= guarded["unknown"] - guarded["unknown_with_effect"]
    assert guarded["unknown"] > 0
    assert guarded["once"] > guarded["unknown"]
