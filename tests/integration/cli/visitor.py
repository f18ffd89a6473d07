"""A visitor to scenario mode, over HTTP and with a cookie, but without a browser."""

import json
import re
import urllib.error
import urllib.request
import uuid
from dataclasses import dataclass
from urllib.parse import urlencode, urlsplit

from app.scenarios.drills import Act, Advance, Reconcile, Signal, TryNow
from app.scenarios.toolbar import SPANS


@dataclass
class Got:
    status: int
    path: str  # After any redirects.
    headers: dict
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Visitor:
    """Visits a Flask application in this process."""

    def __init__(self, app):
        self.client = app.test_client()
        self.csrf = ""

    def fetch(self, method, path, data, headers):
        reply = self.client.open(
            path, method=method, data=data, headers=headers, follow_redirects=True
        )
        return Got(reply.status_code, reply.request.path, reply.headers, reply.text)

    def request(self, method, path, data=None, **headers):
        return self.fetch(method, path, data, {"X-CSRF-Token": self.csrf, **headers})

    def open(self, name):
        page = self.request("GET", f"/scenarios/{name}")
        assert page.status == 200
        self.root = re.search(r'data-root="(.*?)"', page.text)[1]
        self.csrf = re.search(r'data-csrf="(.*?)"', page.text)[1]
        return page

    def get(self, path):
        return self.request("GET", self.root + path)

    def post(self, path, **form):
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request("POST", self.root + path, urlencode(form).encode(), **kind)

    def api(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        return self.request(
            method or ("POST" if data else "GET"), f"{self.root}/api/v1{path}", data
        )

    def sit(self, seat):
        self.root = f"{self.root.rpartition('/')[0]}/{seat}"

    def follow(self, cue):
        if isinstance(cue, Advance):
            [span] = [name for name, (_, seconds) in SPANS.items() if seconds == cue.seconds]
            return self.post("/clock", span=span)
        if isinstance(cue, TryNow):
            return self.api(f"/breakers/{cue.adapter}/trials", method="POST")
        if isinstance(cue, Signal):
            return self.post("/colleague")
        if isinstance(cue, Reconcile):
            statement = self.get("/statement.csv").text
            start, end = re.findall(r"Complete \w+,(\S+)", statement)
            query = urlencode({"id": "mine", "complete_from": start, "complete_to": end})
            path = f"{self.root}/api/v1/adapters/order-stock/statements?{query}"
            assert self.request("POST", path, statement.encode()).status == 201
            return self.api("/bulk-actions/mine/advance", method="POST")
        if not isinstance(cue, Act):
            return self.api(f"/pauses/workflow/{cue.workflow}", method="DELETE")
        path = f"/runs/{cue.run}" + (f"/steps/{cue.step}" if cue.step else "")
        seen = self.api(path)
        body = {"operation_id": uuid.uuid4().hex, "revision": seen.json["revision"], **cue.fields}
        if cue.action == "attach_receipt":
            body["input_digest"] = seen.json["evidence"]["intent"]["input_digest"]
            body["observed_at"] = seen.headers["Counterfoil-Time"]
        return self.api(f"{path}/actions/{cue.action}", body)


class RemoteVisitor(Visitor):
    """Visits a server in another process."""

    def __init__(self, url):
        self.url, self.csrf = url, ""
        self.cookies = urllib.request.HTTPCookieProcessor()
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), self.cookies)

    def fetch(self, method, path, data, headers):
        try:
            reply = self.opener.open(
                urllib.request.Request(self.url + path, data, headers, method=method), timeout=45
            )
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return Got(reply.status, urlsplit(reply.url).path, reply.headers, reply.read().decode())
