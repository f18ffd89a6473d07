"""app/policy decides from its arguments alone."""

import ast
import sys
from pathlib import Path

import app.policy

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


def test_policy_imports_only_itself_and_the_pure_standard_library():
    imported = set()
    for file in Path(app.policy.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    outside = {name.split(".")[0] for name in imported if not name.startswith("app.policy")}
    assert "dataclasses" in outside
    assert outside <= sys.stdlib_module_names - IMPURE
