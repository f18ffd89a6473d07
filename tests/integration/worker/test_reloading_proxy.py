"""A real nginx that reloads under load puts no write in doubt."""

import signal
import socket
import subprocess

import pytest

from tests.integration.evidence.test_false_absence import NGINX
from tests.support.definitions import one_step
from tests.support.destination import named_by_key
from tests.support.stack import until

WRITES = 4000


@pytest.fixture
def nginx(tmp_path, destination):
    """Yield the master process of an nginx that relays to the destination, and its URL."""
    if not NGINX:
        pytest.skip("nginx is not installed.")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; pid nginx.pid; error_log nginx.log notice; events {{}}
        http {{
            log_format reuse $connection_requests; access_log requests.log reuse;
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            server {{
                listen 127.0.0.1:{address[1]};
                location / {{ proxy_pass {destination.url}; }}
            }}
        }}""")
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf"]) as master:
        try:
            until(lambda: socket.create_connection(address), "nginx").close()
            yield master, f"http://127.0.0.1:{address[1]}"
        finally:
            master.terminate()


def test_opaque_writes_are_verified_while_nginx_reloads(stack, destination, nginx, tmp_path):
    master, stack.environment["URL"] = nginx
    destination.on("POST /book", named_by_key)
    stack.define(one_step(retry={"backoff": "100ms"})).serve("--no-worker")
    for batch in range(WRITES // 1000):
        stack.start_many("w", 1000, f"batch{batch}")
    stack.spawn("worker")

    def has_ended():
        master.send_signal(signal.SIGHUP)
        return stack.count("state=resolved") + stack.count("state=unknown") == WRITES

    until(has_ended, "every write")
    assert stack.count("state=unknown") == 0
    assert len({*destination.keys("POST /book")}) == len(destination.received) == WRITES
    assert (tmp_path / "nginx.log").read_text().count("gracefully shutting down") > 1
    # A reused connection meets a reload only by chance, so check that there was none.
    assert {*(tmp_path / "requests.log").read_text().split()} == {"1"}
