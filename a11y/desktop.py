"""Starts a private desktop with the Orca screen reader: an X display and a session bus."""

import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.stack import until

_BUS_LAUNCHER = "/usr/libexec/at-spi-bus-launcher"
_PROGRAMS = ("orca", "chromium", "Xvfb", "xdotool", "dbus-daemon", _BUS_LAUNCHER)
_RECORDER = Path(__file__).with_name("orca_recorder.py")
SCREEN = (1280, 900)


def missing_programs():
    return [program for program in _PROGRAMS if not shutil.which(program)]


class Desktop:
    def __init__(self, home, stack):
        self.home, self._stack = home, stack
        # Nothing is inherited that could lead to the user's own display, buses or settings.
        self.env = {
            "PATH": os.defpath,
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home),
            "LANG": "C.UTF-8",
            "ACCESSIBILITY_ENABLED": "1",
            "GSETTINGS_BACKEND": "memory",
            "DBUS_SYSTEM_BUS_ADDRESS": "disabled:",
        }

    def start(self, program, *arguments, **options):
        """Start a program. It is ended with the desktop, and so are its children."""
        log = self._stack.enter_context((self.home / "desktop.log").open("a"))
        process = subprocess.Popen(
            [shutil.which(program), *arguments],
            **{"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log, **options},
            env=self.env,
            text=True,
            start_new_session=True,
        )
        self._stack.enter_context(process)
        # An idle Orca does not wake for SIGTERM. Xvfb needs that signal to remove its socket.
        self._stack.callback(_end, process, signal.SIGKILL if program == "orca" else signal.SIGTERM)
        return process

    def ask(self, program, *arguments):
        """Start a server, and return the line with which it says that it is ready."""
        line = self.start(program, *arguments, stdout=subprocess.PIPE).stdout.readline()
        assert line, f"{program} did not start: {self.log()}"
        return line.strip()

    def run(self, *command):
        done = subprocess.run(command, env=self.env, check=True, capture_output=True, text=True)
        return done.stdout

    def log(self):
        return (self.home / "desktop.log").read_text()

    def open(self):
        screen = "{}x{}x24".format(*SCREEN)
        # `-r` turns off auto-repeat, which a key that is released late would otherwise start.
        xvfb = ("-displayfd", "1", "-nolisten", "tcp", "-noreset", "-r", "-screen", "0", screen)
        self.env["DISPLAY"] = ":" + self.ask("Xvfb", *xvfb)
        bus = ("--session", "--nofork", "--print-address", f"--address=unix:path={self.home}/bus")
        self.env["DBUS_SESSION_BUS_ADDRESS"] = self.ask("dbus-daemon", *bus)
        self.start(_BUS_LAUNCHER, "--launch-immediately", "--a11y=1", "--screen-reader=1")
        names = (
            "--print-reply",
            "--dest=org.freedesktop.DBus",
            "/",
            "org.freedesktop.DBus.ListNames",
        )
        until(lambda: "org.a11y.Bus" in self.run("dbus-send", *names), "the accessibility bus")
        settings = self.home / ".local/share/orca"
        settings.mkdir(parents=True)
        shutil.copy(_RECORDER, settings / "orca-customizations.py")
        (self.home / "speech").touch()
        self.orca = self.start("orca", "--disable", "braille", stdin=subprocess.PIPE)


def _end(process, how):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)


@contextmanager
def desktop():
    with ExitStack() as stack:
        # Orca refuses to start while its user has another, so test runs take turns.
        lock = Path(tempfile.gettempdir(), f"counterfoil-orca-{os.getuid()}.lock")
        fcntl.flock(stack.enter_context(lock.open("w")), fcntl.LOCK_EX)
        # The path of a socket is limited to about 100 characters, which pytest's folders exceed.
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        made = Desktop(Path(home), stack)
        made.open()
        yield made
