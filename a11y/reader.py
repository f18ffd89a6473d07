"""Runs @guidepup/virtual-screen-reader in the real page."""

import functools
import re
from pathlib import Path

from playwright.sync_api import TimeoutError as PlaywrightTimeout

_FOLDER = Path(__file__).parent
_LIVE = ("polite: ", "assertive: ")
# Longer than the page holds an announcement back. Timers fire in order, however slow the machine.
_SETTLE = "new Promise((done) => setTimeout(() => setTimeout(done, 20), 200))"
_HEARD = """([since, text]) =>
  window.screenReader?.read().slice(since).some((phrase) => phrase.includes(text))"""
_READ_ON = """async (last) => {
  for (let count = 0; count < 400; count += 1) {
    await screenReader.virtual.next();
    if ((await screenReader.virtual.lastSpokenPhrase()).startsWith(last)) return true;
  }
  return false;
}"""


@functools.cache
def _script():
    """Turn the module into a script, which can run before the page whatever its security policy."""
    bundle = (_FOLDER / "vendor" / "virtual-screen-reader.js").read_text(encoding="utf-8")
    library, count = re.subn(r"export\{[^}]*?([\w$]+) as virtual\};", r"return \1;", bundle)
    assert count == 1
    own = (_FOLDER / "reader.js").read_text(encoding="utf-8")
    return f'(() => {{ "use strict"; const virtual = (() => {{ {library}\n}})();\n{own} }})();'


class Reader:
    name = "virtual screen reader"

    def __init__(self, page):
        self.page, self.is_on, self._since = page, False, 0

    def turn_on(self):
        self.page.add_init_script(_script())
        self.is_on = True

    def wait_until_started(self):
        if self.is_on:
            self.page.wait_for_function("() => window.screenReader")

    def transcript(self):
        return self.page.evaluate("window.screenReader?.read() ?? []")

    def mark(self):
        """From here on, `spoken` and the rest leave out what came before."""
        self._since = len(self.transcript())

    def spoken(self):
        self.page.evaluate(_SETTLE)
        return self.transcript()[self._since :]

    def announced(self):
        return [phrase.partition(": ")[2] for phrase in self.spoken() if phrase.startswith(_LIVE)]

    def expect(self, text):
        if not self.is_on:
            return
        try:
            self.page.wait_for_function(_HEARD, arg=[self._since, text], polling=50, timeout=20_000)
        except PlaywrightTimeout:
            raise AssertionError(f"Never spoken: {text!r}. Heard: {self.spoken()}") from None

    def expect_dialog(self, name, sentences):
        for text in (f"dialog, {name}, ", *sentences):
            self.expect(text)

    def expect_button(self, name):
        self.expect(f"button, {name}")

    def expect_problem(self, entry):
        self.expect(f"group, There is a problem, {entry}")

    def expect_announced_once(self, text):
        self.expect(text)
        announced = self.announced()
        assert " ".join(announced).count(text) == 1, f"Not once: {text!r}. Heard: {announced}"

    def expect_silence(self):
        spoken = self.spoken()
        assert not spoken, f"The screen reader should have said nothing, and said: {spoken}"

    def read_on(self, last):
        """Moves the reading cursor down the page, until a phrase begins with `last`."""
        self.mark()
        assert self.page.evaluate(_READ_ON, last), f"Never read: {last!r}."
        return self.transcript()[self._since :]
