"""A throwaway PostgreSQL server on loopback, for tests and benchmarks.

with Postgres() as server:
    url = server.database()

python -m tests.support.postgres COMMAND...     runs it, with an empty database in place of {url}
"""

import itertools
import os
import pwd
import random
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import psycopg

_OWNER = "counterfoil"
_STOP_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}
# With these, commits still survive a stop or a crash of the server, but not of the machine.
_FAST_SETTINGS = {"fsync": "off", "full_page_writes": "off", "shared_buffers": "64MB", "jit": "off"}


@cache
def binaries():
    """Return the folder that holds the server's programs, or None."""
    folders = []
    if on_path := shutil.which("initdb"):
        folders.append(Path(on_path).resolve().parent)
    if pg_config := shutil.which("pg_config"):
        said = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        folders.append(Path(said.stdout.strip()))
    debian = Path("/usr/lib/postgresql").glob("*/bin")
    folders += sorted(debian, key=lambda folder: -float(folder.parent.name))
    return next((each for each in folders if (each / "postgres").is_file()), None)


class Postgres:
    """A server. `durable` keeps PostgreSQL's defaults, such as fsync. `settings` override any.

    `like` is a folder that `keep` made. The server starts on a copy of it.
    """

    def __init__(self, durable=False, like=None, **settings):
        if not binaries():
            raise RuntimeError("PostgreSQL's initdb and postgres were not found.")
        self.settings = {**({} if durable else _FAST_SETTINGS), **settings}
        self.port, self.password = _free_port(), secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="counterfoil-postgres-"))
        self.process, self._numbers, self._account = None, itertools.count(1), {}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        try:
            if like:
                subprocess.run(["cp", "-Rp", f"{like}/.", self.folder], check=True)
                self.password = (self.folder / "password").read_text()
                self.start()
            else:
                self._initialise()
                self.start()
                self._administer(f"CREATE ROLE {_OWNER} LOGIN PASSWORD '{self.password}'")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def database(self, like=None, options=""):
        """Return the URL of a new database: empty, or a copy of the unused one at the URL `like`.

        Its owner is an ordinary role, as it would be at a hosted server.
        """
        name = f"store_{next(self._numbers)}"
        template = _name(like) if like else "template0"
        self._administer(f"CREATE DATABASE {name} OWNER {_OWNER} TEMPLATE {template} {options}")
        return self._url(_OWNER, name)

    def url(self, name):
        return self._url(_OWNER, name)

    def keep(self, folder):
        """Stop the server, and move its files to `folder`."""
        self.stop()
        subprocess.run(["mv", self.folder, folder], check=True)

    def drop(self, url):
        self._administer(f"DROP DATABASE {_name(url)} WITH (FORCE)")

    def connect(self, url=None):
        """Connect as the superuser, who sees every session."""
        return psycopg.connect(self._url("postgres", _name(url or "postgres")), autocommit=True)

    def start(self):
        """Start the server on the same port and data, and wait until it accepts connections."""
        settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", **self.settings}
        flags = [f"--{name}={value}" for name, value in settings.items()]
        self.process = self._spawn("postgres", "-D", "data", "-p", str(self.port), *flags)
        give_up_at = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < give_up_at:
            with suppress(psycopg.OperationalError), self.connect():
                return
            time.sleep(0.02)
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")

    def stop(self, mode="fast"):
        """Stop the server. `immediate` acts as a crash: the next start replays the log."""
        self.process.send_signal(_STOP_SIGNALS[mode])
        self.process.wait(90)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def limit_files(self, size):
        """Limit the size of the server's files until its next start, acting as its user."""
        server = psutil.Process(self.process.pid)
        for process in (server, *server.children()):
            limiting = ["prlimit", f"--pid={process.pid}", f"--fsize={size}"]
            subprocess.run(limiting, check=process is server, **self._account)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def close(self):
        if self.process:
            self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)

    def _initialise(self):
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)  # The folder's mode keeps other users out.
        flags = ["--auth=md5", "--pwfile=password", "--encoding=UTF8", "--locale=C", "--no-sync"]
        if self._spawn("initdb", "--username=postgres", *flags, "data").wait():
            raise RuntimeError(f"initdb failed:\n{self.log()}")

    def _spawn(self, program, *arguments):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [binaries() / program, *arguments],
                cwd=self.folder,
                env={"PATH": os.defpath, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._account,
            )

    def _administer(self, statement):
        with self.connect() as conn:
            conn.execute(statement)

    def _url(self, role, name):
        return f"postgresql://{role}:{self.password}@127.0.0.1:{self.port}/{name}"


def _name(url):
    return url.rpartition("/")[2]


def _free_port():
    """Find a port below the ephemeral range, so that no client takes it during a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 30_000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


if __name__ == "__main__":
    with Postgres(durable=True) as server:
        url = server.database()
        sys.exit(subprocess.call([word.replace("{url}", url) for word in sys.argv[1:]]))
