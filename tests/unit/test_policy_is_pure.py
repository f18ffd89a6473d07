"""Policy, the step statistics and the probe's judgement compute from their arguments alone."""

import ast
import sys
from pathlib import Path

import pytest

import app

ROOT = Path(app.__file__).parent
IMPURE = {
    "asyncio",
    "io",
    "logging",
    "os",
    "pathlib",
    "random",
    "secrets",
    "socket",
    "time",
    "uuid",
}


@pytest.mark.parametrize(
    ("patterns", "allowed"),
    [
        (["policy/**/*.py"], ["app.policy", "msgspec"]),
        (["step_stats.py"], ["app.policy"]),
        (
            ["probe/record.py", "probe/judge.py", "probe/results.py"],
            ["app.policy", "app.probe.record", "app.probe.results"],
        ),
    ],
    ids=["policy", "step_stats", "probe"],
)
def test_pure_code_imports_only_pure_code(patterns, allowed):
    prefixes = tuple(f"{name}." for name in (*allowed, *(sys.stdlib_module_names - IMPURE)))
    for pattern in patterns:
        imported = {name for file in ROOT.glob(pattern) for name in imports_of(file)}
        assert imported, f"{pattern} matches no module"
        assert not {name for name in imported if not f"{name}.".startswith(prefixes)}


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
