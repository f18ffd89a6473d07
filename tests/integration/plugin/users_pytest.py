"""Runs pytest as a user of the plugin does, from a shell that points at another server."""

import json
import os
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.integration.manual.pages import ROOT

# Reports are written as they come, since one suite ends by killing pytest.
_RECORDER = """
import json, os

def pytest_runtest_logreport(report):
    if "PYTEST_XDIST_WORKER" not in os.environ and (report.failed or report.when == "call"):
        text = "\\n".join([report.longreprtext, *map("\\n".join, report.sections)])
        with open(os.environ["REPORTS"], "a") as file:
            print(json.dumps([report.head_line, text if report.failed else None]), file=file)
"""


@dataclass
class Result:
    code: int
    output: str
    passed: list[str]
    failed: dict[str, str]  # Each test's report, with its sections.


def run_pytest(folder, scratch, *arguments, **shell):
    """Run pytest in `folder`. The plugin is found by the entry point in client/pyproject.toml."""
    site, reports = _installed_client(scratch / "site"), scratch / "reports"
    reports.write_text("")
    inherited = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    ours = {
        "PYTHONPATH": os.pathsep.join(map(str, (site, ROOT / "client"))),
        "PYTEST_ADDOPTS": f"-p recorder -p no:cacheprovider --basetemp={scratch / 'base'}",
        "REPORTS": str(reports),
    }
    done = subprocess.run(
        [Path(sys.executable).with_name("pytest"), *arguments],
        cwd=folder,
        env=inherited | ours | shell,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    lines = [json.loads(line) for line in reports.read_text().splitlines()]
    failed = {name: text for name, text in lines if text is not None}
    return Result(done.returncode, done.stdout, [n for n, _ in lines if n not in failed], failed)


def _installed_client(site):
    project = tomllib.loads((ROOT / "client/pyproject.toml").read_text())["project"]
    (record := site / f"counterfoil_client-{project['version']}.dist-info").mkdir(0o700, True, True)
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    points = (f"{name} = {target}" for name, target in project["entry-points"]["pytest11"].items())
    (record / "entry_points.txt").write_text("\n".join(["[pytest11]", *points]))
    (site / "recorder.py").write_text(_RECORDER)
    return site
