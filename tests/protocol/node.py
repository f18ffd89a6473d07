"""Runs Node's programs for the tests of the TypeScript client."""

import os
import subprocess
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "client" / "typescript"
# These tests share a server and an installed package, so one process runs them all.
TOGETHER = pytest.mark.xdist_group("protocol")


def run(folder, *command, **environment):
    """Return the output of a command that must succeed, and must end by itself."""
    done = subprocess.run(
        command,
        cwd=folder,
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def npm(folder, *arguments):
    quiet = ("--no-audit", "--no-fund", "--no-update-notifier")
    return run(folder, "npm", *arguments, "--offline", *quiet)


def type_check(folder, *files):
    """Check files as a strict Node project would, and the package's declarations with them."""
    tools = PACKAGE / "node_modules"
    strict = ("--strict", "--exactOptionalPropertyTypes", "--noUncheckedIndexedAccess")
    node = ("--module", "nodenext", "--target", "es2022", "--lib", "es2022", "--types", "node")
    tsc = (tools / ".bin" / "tsc", "--typeRoots", tools / "@types")
    run(folder, *tsc, *strict, *node, *files)
