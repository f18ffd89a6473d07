"""examples/django, tested as its README says."""

import shlex
import shutil

from tests.integration.manual.pages import ROOT, blocks
from tests.integration.plugin.users_pytest import run_pytest


def test_its_tests_pass(tmp_path, destination):
    folder = shutil.copytree(ROOT / "examples/django", tmp_path / "django")
    command, *arguments = shlex.split(blocks("examples/django/README.md", "sh")[1])
    assert command == "pytest"
    shell = {"COUNTERFOIL_URL": destination.url, "COUNTERFOIL_TOKEN": "real"}
    result = run_pytest(folder, tmp_path, *arguments, **shell)
    written = (folder / "tests/test_shop.py").read_text().count("def test_")
    assert (result.code, len(result.passed)) == (0, written), result.output
    assert destination.received == []
