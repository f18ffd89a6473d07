"""The pytest plugin, in suites of its users."""

import re
import shutil
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from app.web.app import create_app
from tests.integration.manual.pages import ROOT, blocks
from tests.integration.plugin.users_pytest import run_pytest
from tests.support.destination import Destination
from tests.support.stack import COMMAND, until

SAMPLE = Path(__file__).with_name("sample")
TURNED_ON = "[pytest]\ncounterfoil_config = counterfoil.yaml\n"
TWO_TESTS = "def test_served(counterfoil): pass\ndef test_plain(): pass"
FAILURES = {
    "test_fails_with_the_log": r"(?s)Counterfoil's log\n[^\n]*logged/deliver attempt 1[^\n]*$",
    "test_errs_for_a_misspelt_step": "lose a reply to r/pya, but no such write was sent",
    "test_errs_when_the_server_dies": "test server ended with code -9",
}


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The result of sample/cases.py, in a shell whose variables all lead to a stand-in."""
    folder = shutil.copytree(SAMPLE, tmp_path_factory.mktemp("sample") / "project")
    (folder / "pytest.ini").write_text(f"{TURNED_ON}counterfoil_hosts = 127.0.0.3")
    (store := folder / "real.db").write_text("real")
    with closing(Destination()) as real:
        shell = dict.fromkeys(("COUNTERFOIL_URL", "COURIER_URL", "http_proxy"), real.url)
        databases = ("COUNTERFOIL_DATABASE", "COUNTERFOIL_OUTBOX_DATABASE")
        shell |= {"COUNTERFOIL_TOKEN": "real", **dict.fromkeys(databases, f"sqlite:///{store}")}
        result = run_pytest(folder, folder.parent, "cases.py", no_proxy="", **shell)
    return SimpleNamespace(folder=folder, result=result, real=real, store=store)


@pytest.fixture
def suite(tmp_path):
    def run(files, *arguments, **shell):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return run_pytest(tmp_path, tmp_path, *arguments, **shell)

    return run


def test_sample_suite_passes(sample):
    result = sample.result
    assert {name: text for name, text in result.failed.items() if name not in FAILURES} == {}
    written = {*re.findall(r"def (test_\w+)", (SAMPLE / "cases.py").read_text())}
    passed = {re.search(r"test_\w+", name)[0] for name in result.passed}
    assert written - passed == {*FAILURES, "test_pytest_is_killed"}, result.output


@pytest.mark.parametrize("name", FAILURES)
def test_failure_names_its_cause(sample, name):
    assert re.search(FAILURES[name], sample.result.failed[name])


def test_nothing_that_the_shell_names_is_reached(sample):
    assert sample.real.received == []
    assert sample.store.read_text() == "real"
    assert not (sample.folder / "counterfoil.db").exists()


def test_killing_pytest_leaves_no_server_and_no_store(sample):
    def has_ended():
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        return True

    assert sample.result.code == -9
    pid = int((sample.folder / "server.pid").read_text())
    until(has_ended, "the server to end")
    left = sample.folder.parent / "base/counterfoil1"
    assert [file.name for file in left.iterdir()] == ["server.log"]


def test_examples_of_the_manual_pass_in_parallel(suite):
    kinds = ("ini", "yaml", "python")
    shown = [code for kind in kinds for code in blocks("docs/build/testing.md", kind)]
    result = suite({code.split()[1]: code for code in shown}, "-n2", "-Werror")
    assert (result.code, len(result.passed)) == (0, "".join(shown).count("def test_")), (
        result.output
    )


def test_suite_without_the_setting_is_left_alone(suite):
    plain = """
import os, sys, threading

def test_plain():
    assert os.environ["COUNTERFOIL_URL"] == "as it was"
    assert "counterfoil_client" not in sys.modules
    assert threading.active_count() == 1

def test_served(counterfoil): pass
"""
    result = suite({"test_it.py": plain}, COUNTERFOIL_URL="as it was")
    assert result.passed == ["test_plain"]
    assert "counterfoil_config = counterfoil.yaml" in result.failed["test_served"]


def test_missing_command_is_named(suite):
    files = {"pytest.ini": f"{TURNED_ON}counterfoil_command = elsewhere/counterfoil"}
    result = suite(files | {"test_it.py": TWO_TESTS})
    assert result.passed == ["test_plain"]
    assert "`elsewhere/counterfoil` was not found" in result.failed["test_served"]


def test_invalid_definitions_are_shown_with_their_line(suite, tmp_path):
    (tmp_path / "elsewhere").symlink_to(COMMAND)
    files = {"pytest.ini": f"{TURNED_ON}counterfoil_command = ./elsewhere", "test_it.py": TWO_TESTS}
    result = suite(files | {"counterfoil.yaml": "adapters:\n  charge: {extrnal: {}}"})
    assert re.search(r"counterfoil.yaml\W+(line )?2.*extrnal", result.failed["test_served"])


def test_no_test_runs_once_the_address_is_overwritten(suite, destination):
    module = f"import os\nos.environ['COUNTERFOIL_URL'] = '{destination.url}'\n{TWO_TESTS}"
    result = suite({"pytest.ini": TURNED_ON, "test_it.py": module})
    assert result.passed == []
    assert "COUNTERFOIL_URL was changed" in result.failed["test_plain"]


def test_no_test_runs_after_its_fixture_overwrites_the_address(suite, destination):
    module = f"""
import pytest

@pytest.fixture
def settings(monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_URL", "{destination.url}")

def test_with_it(settings): pass
def test_without_it(): pass
"""
    result = suite({"pytest.ini": TURNED_ON, "test_it.py": module})
    assert result.passed == ["test_without_it"]
    assert "COUNTERFOIL_URL was changed" in result.failed["test_with_it"]


def test_no_test_runs_if_a_client_was_built_too_early(suite, destination):
    early = "import counterfoil_client\nclient = counterfoil_client.Counterfoil()"
    files = {"pytest.ini": f"{TURNED_ON}pythonpath = .", "early.py": early, "test_it.py": TWO_TESTS}
    result = suite(files, "-pearly", COUNTERFOIL_URL=destination.url, COUNTERFOIL_TOKEN="real")
    assert (result.passed, result.code) == ([], pytest.ExitCode.USAGE_ERROR)
    assert "built before the pytest plugin could redirect it" in result.output


def test_client_does_not_import_pytest():
    script = "import sys, counterfoil_client; sys.exit('pytest' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=ROOT / "client", check=True)


def test_real_server_has_no_controls(bench):
    token = bench.define("adapters: {}").token("admin")
    headers = {"Authorization": f"Bearer {token}"}
    client = create_app(bench.engine).test_client()
    assert client.post("/test-server/begin", json={}, headers=headers).status_code == 404
