"""The tutorial's commands, typed into one shell in an empty folder."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

from tests.support.orders import Orders
from tests.support.stack import COMMAND

PAGE = (Path(__file__).parents[3] / "docs/start/quick-start.md").read_text(encoding="utf-8")


def test_tutorial_leads_to_one_verified_order(tmp_path, destination):
    orders = Orders(destination, time.time)
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    script, addresses = re.subn(r"http://\S+", destination.url, script)
    script = script.replace("serve &", "serve --port 0 &")
    [again] = re.findall(r"counterfoil start.*\n", script)
    assert addresses == 1

    environment = {n: v for n, v in os.environ.items() if not n.startswith("COUNTERFOIL")}
    environment["PATH"] = f"{Path(COMMAND).parent}{os.pathsep}{environment['PATH']}"
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    shell = subprocess.Popen(
        ["bash", "-e", "-c", f"{script}{again}kill %1\nwait"],
        cwd=tmp_path,
        env=environment,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    try:
        shown = shell.communicate(timeout=180)[0]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        os.close(keyboard)
        os.close(terminal)

    assert shell.returncode == 0, shown
    assert [order.key.split("-")[0] for order in orders.made] == ["probe", "first.create"]
    assert re.search(r"reference +held", shown)
    assert "The order was verified as o-2." in shown
    assert "Started before, and not again." in shown
    # After a stop, a copy of the file alone must be the whole store.
    assert not (tmp_path / "counterfoil.db-wal").exists()
