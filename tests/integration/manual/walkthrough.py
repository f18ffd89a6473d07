"""Types a page's commands into one shell, and compares their output with what the page shows.

It needs only the standard library, so that an installed copy can be checked with it too.
"""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).parents[3]
_STEP = re.compile(r"^```sh\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
_PORTS = ("8420", "8431", "8432")
_PATIENCE = 120


def follow_quick_start(commands, folder):
    """Follow the quick start in the empty `folder`. `commands` holds an installed `counterfoil`."""
    page = (ROOT / "docs/start/quick-start.md").read_text(encoding="utf-8")
    _, exit_codes = follow(page, commands, folder)
    assert exit_codes == [3, 5], exit_codes  # A person is needed, and the retry is refused.


def follow(page, commands, folder, normalise=str):
    """Run the shell blocks from the page's first numbered section on, with free ports for its own.

    A text block right after a shell block must match that block's output, once both have been
    through `normalise`. Return all the output, and each exit code other than 0.
    """
    page = _with_free_ports(page[page.index("\n## 1. ") :])
    outputs = []
    with _Shell(commands, folder) as shell:
        for script, shown in _STEP.findall(page):
            output = shell.run(script)
            if "counterfoil serve" in script:
                output += shell.read_until(r"This link creates one, once: \S+\n")
            assert not shown or shows(normalise(shown), normalise(output)), (
                f"$ {script}\nprinted:\n{output}\nbut the page shows:\n{shown}"
            )
            outputs.append(output)
    return "".join(outputs), shell.exit_codes


def shows(shown, output):
    """Compare line by line, whatever the spacing. `…` is any text, or alone any number of lines."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n"
        for line in _lines(shown)
    )
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(output))))


def _lines(text):
    return [" ".join(words) for words in map(str.split, text.splitlines()) if words]


def _with_free_ports(page):
    page = page.replace("counterfoil serve &", "counterfoil serve --port 8420 &")
    with contextlib.ExitStack() as held:
        sockets = {p: held.enter_context(socket.create_server(("127.0.0.1", 0))) for p in _PORTS}
        free = {port: str(each.getsockname()[1]) for port, each in sockets.items()}
    return re.sub(rf"\b({'|'.join(_PORTS)})\b", lambda found: free[found[1]], page)


class _Shell:
    """A bash process, in a process group of its own that ends with it."""

    def __init__(self, commands, folder):
        environment = {n: v for n, v in os.environ.items() if not n.startswith("COUNTERFOIL")}
        environment["PATH"] = f"{commands}{os.pathsep}{environment['PATH']}"
        self.exit_codes, self._unread = [], b""
        self._bash = subprocess.Popen(
            ["bash"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        os.set_blocking(self._bash.stdout.fileno(), False)
        self._bash.stdin.write(b"trap 'echo \"<exit $?>\"' ERR\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self._bash:
            os.killpg(self._bash.pid, signal.SIGKILL)

    def run(self, script):
        self._bash.stdin.write(f"{{\n{script}}} </dev/null\necho '<end>'\n".encode())
        output = self.read_until(r"<end>\n").removesuffix("<end>\n")
        self.exit_codes += map(int, re.findall(r"<exit (\d+)>", output))
        return re.sub(r"<exit \d+>\n", "", output)

    def read_until(self, pattern):
        give_up_at = time.monotonic() + _PATIENCE
        while not (found := re.search(pattern.encode(), self._unread)):
            assert time.monotonic() < give_up_at, f"No {pattern} came after:\n{self._unread}"
            time.sleep(0.02)
            self._unread += self._bash.stdout.read(65536) or b""
        text, self._unread = self._unread[: found.end()], self._unread[found.end() :]
        return text.decode().replace("\ufeff", "")
