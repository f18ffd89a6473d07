"""Listens to the real Orca screen reader, and presses keys on its display."""

import json
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from a11y.desktop import SCREEN
from a11y.keyboard import Keyboard
from tests.support.stack import until

_FLAGS = [
    "--force-renderer-accessibility",
    "--disable-gpu",
    "--disable-smooth-scrolling",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-position=0,0",
    "--window-size={},{}".format(*SCREEN),
    # An ordinary window has an address bar, which would take the focus.
    "--app=data:text/html,<title>Blank</title>",
]
_COUNT_KEYS = """addEventListener("keydown", ({ key }) => {
  if (key !== "Shift" && key !== "Control") sessionStorage.keys = +(sessionStorage.keys ?? 0) + 1;
}, true)"""
_KEYS = "+(sessionStorage.keys ?? 0)"
_X_NAMES = {"Enter": "Return", "Space": "space", "ArrowDown": "Down", "ControlOrMeta+a": "ctrl+a"}
_RENDERED = "new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame))"
_PREFIXES = {"said": "", "live": "polite: "}


@contextmanager
def window(desktop):
    """Yield the page of a Chromium window that has the desktop's keyboard."""
    Orca(None, desktop).wait_for(lambda orca: orca.transcript(), "Orca to start")
    with sync_playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            desktop.home / "chromium",
            executable_path=shutil.which("chromium"),
            headless=False,
            no_viewport=True,
            env=desktop.env,
            args=_FLAGS,
            ignore_default_args=["about:blank"],
        )
        context.add_init_script(_COUNT_KEYS)
        desktop.run(
            "xdotool", "search", "--sync", "--onlyvisible", "--name", "Blank", "windowfocus"
        )
        yield context.pages[0]
        context.close()


class Orca:
    """Has the methods of `Reader` that the flows use, and Orca's own commands for reading."""

    name = "Orca"

    def __init__(self, page, desktop):
        self.page, self.desktop = page, desktop
        self._start = self._since = self._loaded = len(self._records()) if page else 0

    def _records(self):
        *whole, _ = (self.desktop.home / "speech").read_text(encoding="utf-8").split("\n")
        return [json.loads(line) for line in whole]

    def _phrases(self, since):
        records = self._records()[since:]
        return [_PREFIXES[kind] + text for kind, text in records if kind in _PREFIXES]

    def wait_for(self, holds, what):
        def is_so():
            assert self.desktop.orca.poll() is None, f"Orca has ended: {self.desktop.log()}"
            if self.page:
                self.page.wait_for_timeout(1)  # Playwright serves routes only during its calls.
            return holds(self)

        try:
            until(is_so, what)
        except AssertionError as error:
            raise AssertionError(f"{error} Heard: {self._phrases(self._since)}") from None

    def catch_up(self):
        """Wait until the page has rendered, and Orca has handled all that it was told."""
        self.page.evaluate(_RENDERED)
        asked = len(self._records())
        self.desktop.orca.stdin.write("?")
        self.desktop.orca.stdin.flush()
        self.wait_for(lambda _: ["idle", ""] in self._records()[asked:], "Orca to catch up")

    def wait_until_started(self):
        def has_loaded(_):
            return any(each.startswith("Finished loading") for each in self._phrases(self._loaded))

        self.wait_for(has_loaded, "Orca to take up the page")
        self.catch_up()
        self._loaded = len(self._records())

    def transcript(self):
        return self._phrases(self._start)

    def mark(self):
        self.catch_up()
        self._since = len(self._records())

    def spoken(self):
        self.catch_up()
        return self._phrases(self._since)

    def expect(self, text):
        self.wait_for(lambda _: text in " ".join(self._phrases(self._since)), repr(text))

    def expect_dialog(self, name, sentences):
        for text in (name, *sentences):
            self.expect(text)

    def expect_button(self, name):
        self.expect(f"{name} push button")

    def expect_problem(self, entry):
        self.expect("There is a problem")
        self.expect(entry)

    def expect_announced_once(self, text):
        def announced(_=None):
            return " ".join(said for kind, said in self._records()[self._since :] if kind == "live")

        self.wait_for(lambda _: text in announced(), f"the announcement {text!r}")
        spoken = self.spoken()
        assert announced().count(text) == 1, f"Not once: {text!r}. Heard: {spoken}"
        kinds = [kind for kind, _ in self._records()[self._since :]]
        assert "stop" not in kinds[kinds.index("live") :], f"Cut off: {text!r}. Heard: {spoken}"

    def command(self, key):
        """Press one of Orca's own keys, such as `h` for the next heading. Return what it says."""
        self.mark()
        self.desktop.run("xdotool", "key", key)
        self.wait_for(Orca.spoken, f"an answer to {key}")
        return " ".join(self.spoken())


class DesktopKeyboard(Keyboard):
    """Playwright's keys go straight to the page. These go through the display, so Orca has them."""

    def __init__(self, page, orca):
        super().__init__(page)
        self.orca = orca

    def press(self, key):
        # Wait for Orca, as a person would. The focus decides its mode, and so the keys it keeps.
        self.orca.catch_up()
        has_arrived = f"() => {_KEYS} > {self.page.evaluate(_KEYS)}"
        said = self.orca.transcript()
        self.orca.desktop.run("xdotool", "key", _X_NAMES.get(key, key))
        if key == "ArrowDown":
            # In browse mode Orca keeps this key, and moves the focus itself as it reads on.
            self.orca.wait_for(
                lambda orca: orca.transcript() != said or self.page.evaluate(has_arrived), key
            )
            self.orca.catch_up()
        else:
            self.page.wait_for_function(has_arrived)
