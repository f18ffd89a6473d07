"""Drives the system's Firefox by keyboard, through Marionette, its built-in WebDriver server.

Playwright needs either its own build of Firefox or WebDriver BiDi commands that the ESR lacks.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

from tests.support.stack import until

PROGRAM = shutil.which("firefox-esr") or shutil.which("firefox")
_PREFERENCES = {
    "marionette.port": 0,
    "network.dns.disabled": True,  # The server is at 127.0.0.1, and nothing else is to be reached.
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "devtools.console.stdout.content": True,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}
_KEYS = {"Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c", "Control": "\ue009", "Space": " "}
_MOST_STOPS = 150


class Firefox:
    def __init__(self, stream, log):
        self._stream, self._log = stream, log
        self._receive()  # The server's greeting.
        self._call("NewSession")

    def _receive(self):
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        assert length, f"Firefox has ended: {self._log.read_text()}"
        return json.loads(self._stream.read(int(length)))

    def _call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def go(self, url):
        self._call("Navigate", url=url)
        self.wait_until_loaded()

    def wait_until_loaded(self):
        script = "!document.querySelector('[x-cloak], .loading:not([hidden])')"
        until(lambda: self.evaluate(f"document.readyState === 'complete' && {script}"), "the page")

    def evaluate(self, expression):
        return self._call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def text(self, selector):
        """Return the element's text. There is none while it is missing or the page is changing."""
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.innerText") or ""

    def expect_text(self, selector, text):
        try:
            until(lambda: text in self.text(selector), f"{text!r} in {selector}")
        except AssertionError as error:
            raise AssertionError(f"{error} It has: {self.text(selector)}") from None

    def has_focus(self, selector, label=""):
        return self.evaluate(f"""((held) => held?.matches({json.dumps(selector)}) &&
            (held.labels?.[0] ?? held).innerText.trim().startsWith({json.dumps(label)})
        )(document.activeElement)""")

    def expect_focus(self, selector, label=""):
        until(lambda: self.has_focus(selector, label), f"focus on {selector} {label}")

    def press(self, *chord):
        keys = [_KEYS.get(key, key) for key in chord]
        actions = [{"type": "keyDown", "value": key} for key in keys]
        actions += [{"type": "keyUp", "value": key} for key in reversed(keys)]
        self._call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def reach(self, selector, label=""):
        """Press Tab until the focus is on that control."""
        for _ in range(_MOST_STOPS):
            if self.has_focus(selector, label):
                return
            self.press("Enter" if self.has_focus(".skip") else "Tab")
        raise AssertionError(f"The keyboard does not reach {selector} {label}.")

    def activate(self, selector, label=""):
        self.reach(selector, label)
        self.press("Enter")

    def fill(self, label, text):
        self.reach("input, textarea", label)
        self.press("Control", "a")
        [box] = self._call("GetActiveElement")["value"].values()
        self._call("ElementSendKeys", id=box, text=text)

    def script_errors(self, server):
        lines = self._log.read_text().splitlines()
        return [line for line in lines if line.startswith(f"JavaScript error: {server}")]


@contextmanager
def firefox(folder):
    settings = [f"user_pref({json.dumps(n)}, {json.dumps(v)});" for n, v in _PREFERENCES.items()]
    (folder / "user.js").write_text("\n".join(settings))
    command = [PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", str(folder)]
    env = {"PATH": os.defpath, "HOME": str(folder), "DBUS_SYSTEM_BUS_ADDRESS": "disabled:"}
    log = folder / "firefox.log"
    with (
        log.open("w") as out,
        subprocess.Popen(command, stdout=out, stderr=out, env=env, start_new_session=True) as run,
    ):
        try:
            port = until((folder / "MarionetteActivePort").read_text, "Firefox to start", 120)
            with socket.create_connection(("127.0.0.1", int(port))) as conn:
                yield Firefox(conn.makefile("rwb"), log)
        finally:
            os.killpg(run.pid, signal.SIGKILL)
