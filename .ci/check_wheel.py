"""Builds the wheel, installs it without the test tools, and runs its demo in a foreign folder.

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
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--quiet"]
BROWSER = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
)


def build(folder: Path) -> Path:
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    (wheel,) = folder.glob("*.whl")
    tracked = subprocess.check_output(["git", "ls-files", "app", "scheduler"], cwd=ROOT, text=True)
    with zipfile.ZipFile(wheel) as archive:
        if missing := {*tracked.splitlines()} - {*archive.namelist()}:
            sys.exit(f"The wheel lacks {', '.join(sorted(missing))}.")
    return wheel


def install(what: str | Path, venv: Path) -> Path:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    into = ["--python", venv / "bin" / "python", "install", "--no-compile"]
    subprocess.run([*PIP, *into, "--constraint", ROOT / "requirements.txt", what], check=True)
    return venv / "bin" / "counterfoil"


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
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("The check did not end in five minutes."))
    signal.alarm(300)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        what = sys.argv[1] if sys.argv[1:] else build(scratch)
        run_demo(install(what, scratch / "venv"), scratch / "project")
    print("The installed demo runs.")
