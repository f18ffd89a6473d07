"""A console user with a session cookie, who calls the whole application in process."""

import re

from app.policy.model.enums import Role
from app.web.sign_in import single_use_link


class Person:
    def __init__(self, app, base="http://localhost", address="127.0.0.1"):
        self.client, self.base = app.test_client(), base
        self.client.environ_base["REMOTE_ADDR"] = address

    @classmethod
    def signed_in(cls, app, role):
        person = cls(app)
        person.get(single_use_link(app.extensions["counterfoil"], "", role, Role(role)))
        return person

    def get(self, path, **options):
        return self.client.get(self.base + path, **options)

    def csrf(self):
        page = self.get("/sign-in", follow_redirects=True).text
        return re.search(r'name="csrf_token" value="([^"]+)"', page)[1]

    def send(self, method, path, headers=(), **options):
        headers = {"X-CSRF-Token": self.csrf(), **dict(headers)}
        return self.client.open(self.base + path, method=method, headers=headers, **options)

    def sign_in(self, name, password, **options):
        return self.send("POST", "/sign-in", data={"name": name, "password": password}, **options)

    def who(self):
        """Return the name and the role that the page's header shows, or None."""
        page = self.get("/requests").text
        found = re.search(r'<bdi>(.*?)</bdi> <span class="quiet role">· (\w+)', page)
        return found and found.groups()
