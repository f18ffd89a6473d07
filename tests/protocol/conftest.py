import os
import shutil
import subprocess
import sys

import pytest

from tests.protocol.node import PACKAGE, npm
from tests.protocol.proxy import FaultyProxy
from tests.protocol.runner import FOLDER
from tests.support.stack import Stack


class Driver:
    """A client in a process of its own, which answers each line of JSON with another."""

    def __init__(self, command, folder, environment):
        self._arguments = {"args": command, "cwd": folder, "env": environment, "encoding": "utf-8"}
        self._process = None

    def exchange(self, line):
        if self._process is None:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(**self._arguments, stdin=pipe, stdout=pipe)
        self._process.stdin.write(f"{line}\n")
        self._process.stdin.flush()
        return self._process.stdout.readline()

    def stop(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One `counterfoil serve` for all of these tests."""
    stack = Stack(tmp_path_factory.mktemp("protocol"))
    try:
        stack.define((FOLDER / "definitions.yaml").read_text()).serve()
        yield stack
    finally:
        stack.close()


@pytest.fixture
def settings(server):
    return {"COUNTERFOIL_URL": server.url, "COUNTERFOIL_TOKEN": server.token("operator")}


@pytest.fixture
def proxy(server):
    with FaultyProxy(server.port) as made:
        yield made


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    """A folder outside the repository, with the TypeScript client installed from its tarball."""
    tools = PACKAGE / "node_modules"
    assert (tools / ".bin" / "tsc").exists(), f"{tools} is missing. `make test` installs it."
    source, folder = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("application")
    built = shutil.ignore_patterns("node_modules", "dist", "*.tgz")
    shutil.copytree(PACKAGE, source, ignore=built, dirs_exist_ok=True)
    (source / "node_modules").symlink_to(tools)
    npm(source, "pack")
    (folder / "package.json").write_text('{"private": true, "type": "module"}')
    npm(folder, "install", *source.glob("*.tgz"))
    shutil.copytree(FOLDER / "typescript", folder, dirs_exist_ok=True)
    shutil.copy(FOLDER / "drivers" / "typescript_driver.mjs", folder)
    return folder


@pytest.fixture(scope="session", params=["python", "typescript"])
def driver(request):
    environment = {"PATH": os.environ["PATH"]}
    if request.param == "python":
        # Without site-packages, so that the client can be seen to need none.
        command = [sys.executable, "-S", FOLDER / "drivers" / "python_driver.py"]
        environment |= {"PYTHONPATH": str(PACKAGE.parent), "PYTHONUTF8": "1"}
        made = Driver(command, FOLDER, environment)
    else:
        folder = request.getfixturevalue("application")
        made = Driver(["node", "typescript_driver.mjs"], folder, environment)
    yield made
    made.stop()
