"""The soak can fail. `.ci/run` runs it against a destination that keeps its contract."""

import os
import subprocess
import sys

from tests.soak.checks import faults


def test_soak_fails_when_the_destination_breaks_its_contract(tmp_path, pytestconfig):
    flags = ["--count", "200", "--kills", "0", "--workers", "0", "--break-contract"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.soak", *flags],
        cwd=pytestconfig.rootpath,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    for fault in ("Duplicate effect", "False success", "False absence"):
        assert fault in done.stderr, done.stdout + done.stderr


def test_lost_run_and_unsettled_step_are_faults():
    unknown = {"state": "unknown", "ending": None, "references": [], "dead": True}
    steps = {name: {**unknown, "adapter": name} for name in ("opaque", "keyed", "queryable")}
    found = [fault.partition(" is ")[0] for fault in faults([*steps], steps, {})]
    assert found == ["Not settled: keyed", "Not settled: queryable"]
    assert next(faults(["gone"], steps, {})).startswith("Lost run")
