"""One browser tab in scenario mode, and the record of what was checked in it."""

import base64
import re

from playwright.sync_api import expect

from a11y import audit
from a11y.keyboard import Keyboard
from a11y.reader import Reader


class Visit:
    def __init__(self, page, server):
        self.page, self.server = page, server
        self.keys, self.reader = Keyboard(page), Reader(page)
        self.scenario = self.screenshot = None
        self.audits, self.script_errors = [], []
        self.is_sabotaged = False
        page.on("pageerror", lambda error: self.script_errors.append(str(error)))

    def open(self, name=""):
        self.scenario = name or None
        self.page.goto(f"{self.server}/scenarios/{name}")
        self.loaded()
        self.root = self.page.evaluate("document.body.dataset.root")

    def go(self, path):
        self.page.goto(self.server + self.root + path)
        self.loaded()

    def loaded(self):
        self.page.wait_for_load_state()
        expect(self.page.locator("[x-cloak], .loading:not([hidden])")).to_have_count(0)
        if "/worklist" in self.page.url:
            expect(self.state()).to_be_visible()  # Its rows are a second request.
        expect(self.page).to_have_title(re.compile("^Synthetic: "))
        self.reader.wait_until_started()

    def control(self, role, name, within="main"):
        """Find a control as a screen reader's user would: by its role and the start of its name."""
        pattern = re.compile(f"^{re.escape(name)}") if isinstance(name, str) else name
        return self.page.locator(within).get_by_role(role, name=pattern).first

    def follow(self, link):
        self.keys.reach(link)
        with self.page.expect_navigation():
            self.keys.press("Enter")
        self.loaded()

    def state(self):
        return self.page.locator("#state")

    def behind_the_scenes(self, path, **form):
        """Send a toolbar request from outside the page, as if someone else had."""
        headers = {"X-CSRF-Token": self.page.evaluate("document.body.dataset.csrf")}
        reply = self.page.request.post(self.server + self.root + path, form=form, headers=headers)
        assert reply.ok, reply.text()

    def api(self, path):
        return self.page.request.get(f"{self.server}{self.root}/api/v1{path}").json()

    def poll(self):
        """Poll now, as the page's own timer would."""
        with self.page.expect_response(re.compile(r"/api/v1/(runs|steps)")):
            self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def audit(self, view):
        self.audits.append({"view": view, **audit.run(self.page)})

    def assert_no_faults(self):
        faults = [f"{each['view']}: {fault}" for each in self.audits for fault in each["faults"]]
        assert self.audits, "Nothing was audited."
        assert not faults, "\n".join(faults)

    def photograph(self):
        self.screenshot = base64.b64encode(self.page.screenshot()).decode()

    def sabotage(self, url, old, new):
        """Serves whatever matches `url` with one piece of its text replaced."""
        self.is_sabotaged = True

        def serve(route):
            reply = route.fetch()
            assert old in reply.text(), f"{route.request.url} no longer has {old!r}."
            route.fulfill(response=reply, body=reply.text().replace(old, new))

        self.page.route(url, serve)

    def record(self):
        return {
            "scenario": self.scenario,
            "screenshot": self.screenshot,
            "audits": self.audits,
            "reader": self.reader.name,
            "transcript": self.reader.transcript(),
        }
