"""An admin invites someone and manages tokens, and people change their passwords, in a browser."""

from playwright.sync_api import expect

PASSWORD, OTHER = "a long enough password", "another long password"


def shown_secret(tab):
    expect(tab.page.locator("#secret")).to_be_focused()
    secret = tab.page.locator("#secret pre").inner_text()
    kept = tab.page.evaluate("JSON.stringify([sessionStorage, localStorage, location, spoken])")
    assert secret[-40:] not in kept
    return secret


def choose_password(tab, password):
    tab.field("New password").fill(password)
    tab.field("New password again").fill(password)


def test_invited_person_chooses_a_password_changes_it_and_is_disabled(shop, tab, visit):
    tab.go("/accounts")
    tab.open("Invite someone")
    tab.field("Name").fill("pat/")
    tab.dialog.get_by_label("Operator:").check()
    tab.press("Create the invitation")
    expect(tab.summary).to_contain_text("A name is")
    tab.assert_usable()
    tab.field("Name").fill("pat o'neil")
    tab.button("Create the invitation").dblclick()
    link = shown_secret(tab)
    tab.assert_usable()

    scanner, pat, addresses = visit(shop.stack, who=None), visit(shop.stack, who=None), []
    pat.page.on("request", lambda request: addresses.append(request.url))
    for each in (scanner, pat):
        each.page.goto(link)
        expect(each.main).to_contain_text("You will sign in as pat o'neil")
    choose_password(pat, "short")
    pat.press("Save and sign in")
    pat.summary.get_by_role("link").click()
    pat.assert_usable()
    choose_password(pat, PASSWORD)
    pat.button("Save and sign in").dblclick()
    pat.page.wait_for_url("**/worklist")
    assert link.partition("#")[2] not in "".join(addresses) + shop.stack.log()
    scanner.page.goto(link)
    expect(scanner.main).to_contain_text("This link no longer works")

    pat.press("Menu")
    pat.page.get_by_role("link", name="Password").click()
    pat.field("Current password").fill(PASSWORD)
    choose_password(pat, OTHER)
    pat.assert_usable()
    pat.press("Change password")
    expect(pat.main).to_contain_text("Your password is changed")

    tab.open("Change role : pat o'neil")
    tab.dialog.get_by_label("Viewer:").check()
    tab.press("Change role")
    tab.hears("pat o'neil now has the role viewer.")
    tab.open("Disable : pat o'neil")
    tab.press("Disable")
    row = tab.page.get_by_role("row", name="pat o'neil")
    expect(row.get_by_text("Disabled", exact=True)).to_be_visible()
    pat.go("/worklist")
    expect(pat.button("Sign in")).to_be_visible()


def test_token_is_shown_once_and_works_until_it_is_revoked(shop, tab):
    def status():
        headers = {"Authorization": f"Bearer {token}"}
        return tab.page.request.get(f"{tab.base}/api/v1/runs", headers=headers).status

    workflow = shop.stack.get("/workflows")["items"][0]["name"]
    tab.go("/tokens")
    tab.open("Create a token")
    tab.field("Account").fill("nightly job")
    tab.dialog.get_by_label("Operator:").check()
    tab.field("After 30 days").check()
    tab.dialog.get_by_label("Limit to workflows").fill(workflow)
    tab.press("Create the token")
    expect(tab.summary).to_contain_text("Only an initiator's token can be limited")
    tab.page.reload()
    tab.dialog.get_by_label("Initiator:").check()
    tab.button("Create the token").dblclick()
    token = shown_secret(tab)
    row = tab.page.get_by_role("row", name="nightly job")
    expect(row).to_have_count(1)
    expect(row).to_contain_text(f"Only {workflow}")
    tab.assert_usable()
    assert status() == 200

    tab.go("/audit")
    tab.page.go_back()
    row.get_by_role("button", name="Revoke").click()
    assert token not in tab.page.content()
    tab.press("Revoke")
    expect(row).to_contain_text("Revoked")
    assert status() == 401
