"""Every page says when the store is a held copy, or a process was given replaced definitions."""

import shutil

from playwright.sync_api import expect

from tests.support.definitions import one_step


def test_pages_name_what_is_wrong_and_the_commands_that_end_it(stack, visit):
    for timeout in ("10s", "11s"):
        server = stack.define(one_step(timeout=timeout)).serve()
        server.terminate()
        server.wait()
    shutil.copy(stack.database, stack.folder / "copy").replace(stack.database)
    stack.define(one_step(timeout="10s")).serve()
    stack.start("w")

    tab, initiator = visit(stack), visit(stack, "initiator")
    copied, replaced = tab.page.locator("#store-copied"), tab.page.locator("#definitions-replaced")
    for path in ("/definitions", "/runs/r/steps/book", "/worklist"):
        tab.go(path)
        expect(copied).to_contain_text("counterfoil restore --in-place --as-new")
        expect(replaced).to_contain_text("counterfoil apply")
    tab.assert_usable()
    initiator.go("/requests")
    expect(initiator.page.locator("#store-copied")).to_contain_text("sends nothing")
    expect(initiator.page.locator("main code")).to_have_count(0)

    for command in (("resume", "store"), ("apply",)):
        assert stack.cli(*command, "--yes").returncode == 0
    tab.go("/worklist")
    expect(copied.or_(replaced)).to_have_count(0)
