"""Builds the wheel, installs it without the test tools, and runs the demo and the quick start.

The client is built too, and imported where nothing else is installed.

python .ci/check_wheel.py [WHAT]     WHAT, such as a git URL, is installed in the wheel's place
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
import zipfile
from pathlib import Path
from urllib.parse import urljoin

ROOT = Path(__file__).resolve().parents[1]
UV = [Path(sys.executable).with_name("uv"), "--quiet", "--system-certs"]
IMPORT_THE_CLIENT = """
import importlib, importlib.metadata, pkgutil, counterfoil_client
for module in pkgutil.walk_packages(counterfoil_client.__path__, "counterfoil_client."):
    try:
        module.name.endswith("__main__") or importlib.import_module(module.name)
    except ModuleNotFoundError as error:  # Only its parts for these may need them.
        assert {"django": ".django.", "pytest": ".testing."}[error.name] in module.name
installed = [each.name for each in importlib.metadata.distributions()]
assert installed == ["counterfoil-client"], installed
"""
BROWSER = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
)


def build(project: Path, packages: list[str], folder: Path) -> Path:
    building = ["build", "--wheel", "--python", sys.executable, "--out-dir", folder, project]
    subprocess.run([*UV, *building], check=True)
    (wheel,) = folder.glob("*.whl")
    tracked = subprocess.check_output(["git", "ls-files", *packages], cwd=project, text=True)
    with zipfile.ZipFile(wheel) as archive:
        if missing := {*tracked.splitlines()} - {*archive.namelist()}:
            sys.exit(f"{wheel.name} lacks {', '.join(sorted(missing))}.")
    return wheel


def install(what: str | Path, venv: Path) -> Path:
    """Returns the folder of its commands."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    into = ["pip", "install", "--python", venv, "--constraint", ROOT / "requirements.txt"]
    subprocess.run([*UV, *into, what], check=True)
    return venv / "bin"


def check_client(folder: Path) -> None:
    """Other people's applications install it, so it must bring nothing with it."""
    wheel = build(ROOT / "client", ["counterfoil_client"], folder / "wheel")
    python = install(wheel, folder / "venv") / "python"
    subprocess.run([python, "-I", "-c", IMPORT_THE_CLIENT], check=True)


def check_recipe(command: Path, folder: Path) -> None:
    folder.mkdir()
    for arguments in (["init", "--recipe", "stripe"], ["check"]):
        subprocess.run([command, *arguments], cwd=folder, check=True, stdout=subprocess.DEVNULL)


def check_quick_start(command: Path, folder: Path) -> None:
    from tests.integration.manual.walkthrough import follow_quick_start

    folder.mkdir()
    follow_quick_start(command.parent, folder)


def run_demo(command: Path, folder: Path) -> None:
    for name in ("app/__init__.py", "scheduler/__init__.py", "gunicorn.conf.py"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"raise SystemExit('The demo ran a foreign {name}.')")
    with subprocess.Popen(
        [command, "demo", "--port", "0"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": "."},
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            welcome = ""
            for line in demo.stdout:
                welcome += line
                if "Ctrl-C" in line:
                    break
            sign_in, ledger, _ = re.findall(r"http://\S+", welcome)
            for asset in re.findall(r'"(/static/[^"]+)"', fetch(sign_in)):
                fetch(urljoin(sign_in, asset))
            while "charged" not in fetch(ledger):
                time.sleep(0.2)
        finally:
            demo.send_signal(signal.SIGINT)
    if demo.returncode:
        sys.exit(f"The demo ended with code {demo.returncode}.")


def fetch(url: str) -> str:
    try:
        with BROWSER.open(url, timeout=60) as reply:
            return reply.read().decode(errors="replace")
    except OSError as error:
        sys.exit(f"{url}: {error}")


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("The check did not end in ten minutes."))
    signal.alarm(600)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        what = sys.argv[1] if sys.argv[1:] else build(ROOT, ["app", "scheduler"], scratch / "wheel")
        command = install(what, scratch / "venv") / "counterfoil"
        run_demo(command, scratch / "project")
        check_quick_start(command, scratch / "start")
        check_recipe(command, scratch / "recipe")
        check_client(scratch / "client")
    print("The installed demo and quick start run, and so does the client alone.")
