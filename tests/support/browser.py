"""Starts Chromium for the browser tests."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_CPU_SAVING_FLAGS = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-smooth-scrolling",
    # A page lives for a second or two, which does not repay optimising its scripts.
    "--js-flags=--no-turbofan --no-maglev --single-threaded --min-semi-space-size=32",
]


@contextmanager
def chromium():
    """Yield a browser. Keep it for one module only: meanwhile no test can start an event loop."""
    # Playwright prefers the headless shell too. It renders the same, and has no window to draw.
    path = shutil.which("chromium-headless-shell") or shutil.which("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_CPU_SAVING_FLAGS)
