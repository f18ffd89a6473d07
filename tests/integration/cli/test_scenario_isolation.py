"""Scenario mode and a live server have nothing in common, whatever the environment says."""

import hashlib
import re
import signal
import subprocess
import sys

import pytest

from app.engine.core.engine import Engine
from app.policy.model.enums import Role
from app.scenarios.scripts import SCENARIOS
from app.storage.store import Store
from app.web.sign_in import single_use_link
from tests.integration.cli.visitor import RemoteVisitor
from tests.support.stack import until

# The same names as the scenarios use, so that any mix-up would have something to send.
LIVE = """
adapters:
  charge:
    effect: a live charge
    http:
      url: "{{ env('URL') }}/charges"
      headers: {Authorization: "{{ secret('PAYMENTS_TOKEN') }}"}
    reference: "{{ reply.json.id }}"
workflows:
  order:
    steps:
      pay: {adapter: charge}
"""
DRILL_IN_A_CAGE = """
import sys
from pathlib import Path
from app.scenarios.app import create_app
from app.scenarios.scripts import SCENARIOS
from tests.integration.cli.visitor import Visitor

def watch(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "subprocess.Popen"):
        print(event)

sys.addaudithook(watch)
visitor = Visitor(create_app(Path(sys.argv[1])))
for name, scenario in SCENARIOS.items():
    visitor.open(name)
    for cue in scenario.drill:
        visitor.follow(cue)
print(sorted({"httptools", "app.adapters.http.client", "app.web.sign_in"} & {*sys.modules}))
"""
SERVE_AND_LIST = """
import sys
from pathlib import Path
from app.cli import main, options
from app.cli.server import serve

place = options.Place(Path(sys.argv[1]) / "counterfoil.yaml")
place.engine(create=True)
app = serve._application(place, None)
print([name for name in sys.modules if name.startswith("app.scenarios")], app.url_map)
"""


@pytest.fixture
def live(stack):
    """A live store with a write that is due, and every setting that leads to it."""
    (stack.folder / "temporary").mkdir()
    stack.environment |= {"PAYMENTS_TOKEN": "live-secret", "TMPDIR": f"{stack.folder}/temporary"}
    stack.server = stack.define(LIVE).serve("--no-worker")
    created = stack.cli("token", "create", "live-admin", "--role", "admin")
    stack.live_token = created.stdout.strip()
    assert stack.cli("start", "order", "--id", "w-17", "--input", "-", stdin="{}").returncode == 0
    stack.environment |= {
        "COUNTERFOIL_CONFIG": str(stack.folder / "counterfoil.yaml"),
        "COUNTERFOIL_DATABASE": f"sqlite:///{stack.database}",
        "COUNTERFOIL_URL": stack.environment["URL"],
        "COUNTERFOIL_TOKEN": stack.live_token,
        "HTTPS_PROXY": stack.environment["URL"],
        "SCRIPT_NAME": "/live",  # gunicorn would read this one itself.
    }
    return stack


def start_scenarios(stack):
    process = stack.spawn("scenarios", "--port", "0")
    url = until(lambda: re.search(r"are at (http://127\.0\.0\.1:\d+)/", stack.log()))[1]
    return process, RemoteVisitor(url)


def digests(folder):
    files = (file for file in folder.glob("counterfoil.*") if file.is_file())
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def python(code, folder, root):
    command = [sys.executable, "-c", code, folder]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout


def test_every_drill_leaves_the_live_database_and_destination_untouched(live, destination):
    live.server.terminate()
    live.server.wait()
    before = digests(live.folder)
    process, visitor = start_scenarios(live)
    for name, scenario in SCENARIOS.items():
        visitor.open(name)
        for cue in scenario.drill:
            visitor.follow(cue)
        visitor.sit("operator")
        assert visitor.api("/runs/w-17").json["state"] in ("closed", "expired")
        assert "a live charge" not in visitor.api("/definitions").text
    assert [*(live.folder / "temporary").iterdir()]
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0
    assert digests(live.folder) == before
    assert destination.received == []
    assert [*(live.folder / "temporary").iterdir()] == []

    # The bait was real: a worker with this environment sends at once.
    live.spawn("worker")
    until(lambda: destination.received, "the live write")


def test_credentials_of_one_mean_nothing_to_the_other(live):
    _, visitor = start_scenarios(live)
    visitor.open("lost-response")
    bearer = {"Authorization": f"Bearer {live.live_token}"}
    operator = RemoteVisitor(live.url)
    assert operator.request("GET", "/api/v1/runs", **bearer).status == 200
    # Beside a token the cookie is ignored, so the visitor's copy is not found.
    for path, status in (("/api/v1/runs", 401), (f"{visitor.root}/api/v1/runs", 404)):
        assert visitor.request("GET", path, **bearer).status == status

    engine = Engine(Store(live.database))
    link = single_use_link(engine, "", "live-admin", Role.ADMIN)
    engine.store.close()
    operator.request("GET", link)
    assert operator.request("GET", "/api/v1/runs").status == 200
    [theirs], [ours] = operator.cookies.cookiejar, visitor.cookies.cookiejar
    assert theirs.name != ours.name
    for name in (theirs.name, ours.name):
        stranger = RemoteVisitor(live.url)
        assert stranger.request("GET", "/api/v1/runs", Cookie=f"{name}={ours.value}").status == 401
        stranger, path = RemoteVisitor(visitor.url), f"{visitor.root}/api/v1/runs"
        assert stranger.request("GET", path, Cookie=f"{name}={theirs.value}").status == 404
    assert operator.request("GET", "/scenarios/lost-response").status == 404


def test_drills_open_no_connection_and_load_no_transport(tmp_path, pytestconfig):
    assert python(DRILL_IN_A_CAGE, tmp_path, pytestconfig.rootpath) == "[]\n"


def test_ordinary_server_loads_no_scenario_and_has_no_route_to_one(tmp_path, pytestconfig):
    listed = python(SERVE_AND_LIST, tmp_path, pytestconfig.rootpath)
    assert listed.startswith("[] Map(")
    assert "/worklist" in listed
    assert "scenario" not in listed
