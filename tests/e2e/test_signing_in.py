"""Signing in with a real browser: a first start, two servers, and a TLS proxy with a prefix."""

import http.client
import re
import ssl
from contextlib import closing

import pytest
import trustme
from playwright.sync_api import expect

from app.engine.core.engine import Engine
from app.policy.model.enums import Role
from app.storage.store import Store
from app.web.sign_in import single_use_link
from tests.e2e.shop import DEFINITIONS, Shop
from tests.support.destination import Destination, created, hang_up
from tests.support.stack import until

PASSWORD = "a long enough password"


def create_the_admin(tab, stack):
    link = until(lambda: re.search(r"\S+/first-admin/\S+", stack.log()))[0]
    tab.page.goto(link)
    tab.field("Name").fill("first")
    for label in ("Password", "Password again"):
        tab.field(label).fill(PASSWORD)
    # The second click comes while the server is hashing the password.
    tab.button("Create and sign in").evaluate(
        "(button) => { button.click(); setTimeout(() => button.click(), 40); }"
    )
    expect(tab.page.get_by_role("heading", level=1)).to_contain_text("Worklist")
    return link


def test_first_start_prints_a_link_that_creates_the_admin_once(own_shop, visit):
    tab = visit(own_shop.stack, who=None)
    link = create_the_admin(tab, own_shop.stack)
    tab.press("Sign out")
    expect(tab.button("Sign in")).to_be_visible()
    assert tab.page.goto(link).status == 410

    tab.go("/definitions")
    tab.sign_in("first", "not the password")
    expect(tab.summary).to_be_focused()
    expect(tab.field("Name")).to_have_value("first")
    tab.assert_usable()
    tab.sign_in("first", PASSWORD)
    expect(tab.page).to_have_url(f"{tab.base}/definitions")

    assert own_shop.stack.cli("user", "disable", "first").returncode == 0
    expect(tab.page.locator("#connection")).to_contain_text("You are signed out.")


def test_two_servers_on_one_host_keep_their_own_sign_ins(shop, own_shop, tab):
    create_the_admin(tab, own_shop.stack)
    tab.go("/worklist")
    expect(tab.page.get_by_role("banner")).to_contain_text("admin")
    tab.press("Sign out")
    expect(tab.button("Sign in")).to_be_visible()
    tab.page.goto(f"{own_shop.stack.url}/worklist")
    expect(tab.page.get_by_role("banner")).to_contain_text("first")


def test_tab_from_an_earlier_sign_in_signs_out(shop, tab):
    tab.go("/requests")
    with closing(Store(shop.stack.database)) as store:
        link = single_use_link(Engine(store), tab.base, "admin", Role.ADMIN)
    assert tab.page.request.get(link).ok
    tab.press("Sign out")
    expect(tab.button("Sign in")).to_be_visible()
    assert tab.page.request.get(f"{tab.base}/api/v1/runs").status == 401


class Proxy(Destination):
    """Terminates TLS, and forwards whatever is under /ops/recovery/."""

    def __init__(self, stack):
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
        super().__init__(tls)
        self.stack = stack

    def _answer(self, request):
        self.received.append(request)
        link = http.client.HTTPConnection("127.0.0.1", self.stack.port)
        headers = {name: v for name, v in request.headers.items() if name != "Host"}
        link.request(request.method, request.target, request.body, headers)
        answer = link.getresponse()
        head = "".join(f"{name}: {value}\r\n" for name, value in answer.getheaders())
        whole = f"HTTP/1.1 {answer.status} Status\r\n{head}\r\n".encode() + answer.read()
        link.close()
        return whole


@pytest.fixture
def proxy(stack):
    made = Proxy(stack)
    yield made
    made.close()


def test_console_works_under_a_prefix_behind_a_tls_proxy(stack, destination, proxy, visit):
    base = f"{proxy.url}/ops/recovery"
    stack.define(DEFINITIONS).serve("--public-url", f"{base}/")
    Shop(stack, destination).stuck("opaque", hang_up, created())
    tab = visit(stack, who=None, base=base, ignore_https_errors=True)
    create_the_admin(tab, stack)
    [cookie] = tab.page.context.cookies()
    assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/ops/recovery")
    assert tab.page.request.put(f"{base}/api/v1/pauses/adapter/opaque").status == 403

    tab.link("Book a van").click()
    tab.link("Authorize duplicate-risk attempt").click()
    tab.field("Why is a duplicate worth risking?").fill("It is urgent.")
    tab.press("Authorize one more send")
    expect(tab.state).to_contain_text("Closed with accepted uncertainty")
    step = tab.page.url
    tab.press("Sign out")
    expect(tab.button("Sign in")).to_be_visible()
    tab.page.goto(step)
    tab.sign_in("first", PASSWORD)
    expect(tab.page).to_have_url(step)
    assert [
        each.path for each in proxy.received if not each.path.startswith("/ops/recovery/")
    ] == []
