"""A browser tab, driven as a person would: by roles, labels and the words on the page."""

import re
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

_RECORD_SPEECH = """
window.spoken = [];
new MutationObserver((changes) => {
  for (const { target, addedNodes } of changes)
    if (target.id === "status" && addedNodes.length) spoken.push(target.textContent);
}).observe(document, { childList: true, subtree: true });
"""
_AXE = {"resultTypes": ["violations"], "rules": {"target-size": {"enabled": True}}}
# Chromium logs each refusal and each cut connection itself, even when the page deals with it.
_HANDLED = re.compile(r"Failed to load resource: .*(status of 4\d\d|net::ERR_)")


class Tab:
    def __init__(self, page, base, faults):
        self.page, self.base, self._faults = page, base, faults
        self.state, self.notice = page.locator("#state"), page.locator("#notice")
        self.dialog, self.main = page.get_by_role("dialog"), page.get_by_role("main")
        self.summary = page.get_by_role("group", name="There is a problem")
        page.add_init_script(_RECORD_SPEECH)
        page.on("console", self._logged)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda box: (faults.append(f"alert: {box.message}"), box.dismiss()))
        page.on("request", self._requested)

    def _logged(self, message):
        is_handled = _HANDLED.match(message.text) and "/static/" not in message.location["url"]
        if message.type in ("error", "warning") and not is_handled:
            self._faults.append(message.text)

    def _requested(self, request):
        if urlsplit(request.url).hostname != "127.0.0.1":
            self._faults.append(f"loaded {request.url}")

    def another(self):
        """Open another tab with the same cookies."""
        return Tab(self.page.context.new_page(), self.base, self._faults)

    def go(self, path):
        return self.page.goto(self.base + path)

    def step(self, run, name="book"):
        self.go(f"/runs/{run}/steps/{name}")
        expect(self.state).to_be_visible()
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.main.get_by_role("link", name=name)

    def press(self, name):
        """Press a button by keyboard, inside the dialog if one is open."""
        within = self.dialog if self.dialog.count() else self.page
        within.get_by_role("button", name=name, exact=True).press("Enter")

    def open(self, name):
        self.press(name)
        expect(self.dialog).to_be_visible()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def fill_receipt(self, reference, reason="It is in their list."):
        self.open("Attach verified receipt")
        self.field("It exists").check()
        self.field("Reference").fill(reference)
        self.field("Source of the evidence").fill("the dashboard")
        self.field("Why this settles it").fill(reason)
        self.press("Use the current time")
        expect(self.field("When you saw it")).not_to_be_empty()

    def sign_in(self, name, password):
        self.field("Name").fill(name)
        self.field("Password").fill(password)
        self.press("Sign in")

    def spoken(self):
        return self.page.evaluate("spoken")

    def hears(self, words):
        for _ in range(300):
            if any(words in sentence for sentence in self.spoken()):
                return
            self.page.wait_for_timeout(100)
        raise AssertionError(f"{words!r} is not among {self.spoken()}")

    def poll(self):
        """Brings the next poll forward, as a network that comes back does."""
        self.page.evaluate("dispatchEvent(new Event('online'))")

    def assert_usable(self):
        """No axe violation and no sideways scrolling, wide and light, then narrow and dark."""
        for width, scheme in ((1280, "light"), (320, "dark")):
            self.page.set_viewport_size({"width": width, "height": 800})
            self.page.emulate_media(color_scheme=scheme)
            found = Axe().run(self.page, options=_AXE)
            assert found.violations_count == 0, found.generate_report()
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width
