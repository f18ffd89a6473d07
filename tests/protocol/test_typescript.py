"""What only the TypeScript client has: its package, its types and JavaScript's own traps."""

import json
import re

import pytest

from tests.protocol.node import PACKAGE, TOGETHER, run, type_check

pytestmark = TOGETHER


def test_package_holds_its_build_and_needs_nothing_else(application):
    modules = application / "node_modules"
    assert [each.name for each in modules.glob("[!.]*")] == ["counterfoil-client"]
    files = {each.name for each in (modules / "counterfoil-client").iterdir()}
    assert files == {"README.md", "dist", "package.json"}
    pins = json.loads((PACKAGE / "package.json").read_text())["devDependencies"]
    assert all(re.fullmatch(r"\d+\.\d+\.\d+", version) for version in pins.values())


def test_application_in_both_module_formats_compiles_runs_and_exits(application, settings):
    """The adapter's timeout is ten minutes, so a timer that was left behind would fail this."""
    type_check(application, "consumer.mts", "consumer.cts")
    assert run(application, "node", "consumer.mjs", **settings) == "ch-1\n"


@pytest.mark.parametrize("file", ["values.test.mjs", "blocks.test.mjs"])
def test_traps_of_javascript(application, settings, file):
    output = run(application, "node", "--test-reporter=tap", file, **settings)
    assert re.search(r"^# pass [1-9]\d*\n# fail 0\n# cancelled 0$", output, re.MULTILINE), output
