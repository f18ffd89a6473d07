"""The commands of the Dockerfile and the Compose file work, run here without a container."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
import threading
import tomllib
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from ruamel.yaml import YAML

from app.definitions.durations import seconds
from app.policy.model.contract import Contract
from tests.support.destination import created
from tests.support.postgres import binaries
from tests.support.stack import Stack, until

ROOT = Path(__file__).parents[3]
SERVICES = YAML(typ="safe").load(ROOT / "deploy/compose.yaml")["services"]
SERVICE = SERVICES["counterfoil"]
_LINES = (ROOT / "Dockerfile").read_text().replace("\\\n", " ").splitlines()
IMAGE = dict(line.split(" ", 1) for line in _LINES if line[:1].isupper())  # The last of each.


def interpolated(text, settings):
    """Fill in `${NAME:-default}` and `${NAME:?error}` as Compose does."""

    def value(found):
        name, kind, rest = found.groups()
        return settings[name] if kind == "?" else settings.get(name, rest)

    return re.sub(r"\$\{(\w+):([-?])([^}]*)\}", value, text)


def environment_of(settings):
    of_image = dict(pair.split("=", 1) for pair in shlex.split(IMAGE["ENV"]))
    given = {name: interpolated(text, settings) for name, text in SERVICE["environment"].items()}
    return of_image | settings | given


def test_the_files_are_safe_by_default():
    assert int(IMAGE["USER"].partition(":")[0]) > 0
    assert SERVICE["ports"] == [f"127.0.0.1:8420:{IMAGE['EXPOSE']}"]
    assert "ports" not in SERVICES["database"]
    assert seconds(SERVICE["stop_grace_period"]) >= Contract("any").timeout + 30
    for service, name in (("counterfoil", "PGPASSWORD"), ("database", "POSTGRES_PASSWORD")):
        with pytest.raises(KeyError):
            interpolated(SERVICES[service]["environment"][name], {})


def test_the_build_gets_all_that_the_package_is_made_of():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needed = {*project["tool"]["hatch"]["build"]["targets"]["wheel"]["only-include"]}
    needed |= {project["project"]["readme"], "pyproject.toml", "requirements.txt"}
    assert {*re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)} == needed


@pytest.fixture
def container(tmp_path, postgres, destination):
    """A stack with the service's environment, in which this machine's names replace its own."""
    [mount] = [each.split(":")[1] for each in SERVICE["volumes"] if each.endswith(":ro")]
    (folder := tmp_path / "definitions").mkdir()
    (folder / "counterfoil.yaml").write_text((ROOT / "app/definitions/starter.yaml").read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = postgres.database()
    names = {
        "/opt/counterfoil/bin:$PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}",
        mount: str(folder),
        f"database:5432/{SERVICES['database']['environment']['POSTGRES_DB']}": url.split("@")[1],
        "0.0.0.0": "127.0.0.1",
        IMAGE["EXPOSE"]: str(port),
    }

    def here(text):
        return re.sub("|".join(map(re.escape, names)), lambda found: names[found[0]], text)

    stack = Stack(tmp_path, url)
    given = environment_of({"POSTGRES_PASSWORD": postgres.password, "ORDERS_URL": "ORDERS"})
    stack.environment = {name: here(text) for name, text in given.items()}
    stack.environment |= {"PGPASSWORD": given["PGPASSWORD"], "ORDERS_URL": destination.url}
    stack.port, stack.here = port, here
    yield stack
    stack.close()
    postgres.drop(url)
    print(stack.log())


def test_it_serves_stops_after_a_call_in_flight_and_starts_again(container, postgres, destination):
    def start():
        entrypoint, command = (json.loads(container.here(IMAGE[n])) for n in ("ENTRYPOINT", "CMD"))
        server = container.spawn(*command, command=entrypoint)
        until(lambda: container.request("GET", "/readyz").status == 200, "/readyz")
        return server

    def health():
        check = json.loads(container.here(IMAGE["HEALTHCHECK"].partition(" CMD ")[2]))
        return subprocess.run(check, env=container.environment, capture_output=True).returncode

    _, program, *flags = SERVICES["database"]["healthcheck"]["test"]
    subprocess.run([binaries() / program, *flags], env={"PGPORT": str(postgres.port)}, check=True)
    assert health() == 1
    server = start()
    assert health() == 0

    link = urlsplit(re.search(r"creates one, once: (\S+)", container.log())[1])
    assert f"http://{link.netloc}" == container.url
    assert container.request("GET", link.path).status == 200
    for host, status in (("counterfoil:8420", 200), ("localhost", 200), ("other.example", 400)):
        assert container.request("GET", "/healthz", headers={"Host": host}).status == status

    arrived, may_answer = threading.Event(), threading.Event()

    def slowly(request):
        arrived.set()
        may_answer.wait(45)
        return created("o-1")

    destination.on("POST /orders", slowly)
    container.start("order", input={"item": "tea"})
    assert arrived.wait(45)
    server.send_signal(signal.SIGTERM)
    until(lambda: len(container.processes_of(server)) == 2, "the web server to stop")
    may_answer.set()
    assert server.wait(45) == 0

    start()
    assert container.request("GET", "/readyz").json["status"] == "ready"  # Not held as a copy.
    assert container.step("r/create")["references"] == ["o-1"]
    assert len(destination.received) == 1
    assert [*(container.folder / "definitions").iterdir()] == [
        container.folder / "definitions/counterfoil.yaml"
    ]
