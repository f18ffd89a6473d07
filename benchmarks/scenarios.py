"""How long each scenario takes to open: from following its link until its state is on the page.

python -m benchmarks.scenarios
"""

import os
import re
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from app.scenarios.scripts import SCENARIOS
from tests.support.stack import Stack, until

ROUNDS = 5


def opening_times(url):
    """The first round is cold: a new server and a new browser, which have seen only the index."""
    times = {name: [] for name in SCENARIOS}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for _ in range(ROUNDS):
            for name in SCENARIOS:
                page.goto(url)
                began = time.perf_counter()
                page.goto(f"{url}/{name}", wait_until="commit")
                page.wait_for_function("() => document.getElementById('state')?.innerText")
                times[name].append(time.perf_counter() - began)
    return times


def main():
    load = os.getloadavg()[0]
    with tempfile.TemporaryDirectory() as folder:
        stack = Stack(Path(folder), TMPDIR=folder)
        try:
            stack.spawn("scenarios", "--port", "0")
            times = opening_times(until(lambda: re.search(r"are at (\S+)", stack.log()))[1])
        finally:
            stack.close()
    times["all"] = [each for taken in times.values() for each in taken]
    print(f"{os.cpu_count()} cores, load {load:.1f} beforehand, {ROUNDS} rounds. In seconds:")
    print(f"{'':24}first  median  slowest")
    for name, taken in times.items():
        print(f"{name:24}{taken[0]:5.2f}{statistics.median(taken):8.2f}{max(taken):9.2f}")


if __name__ == "__main__":
    main()
