"""Drives a page with real key presses. Nothing here clicks, or moves focus by script."""

from playwright.sync_api import expect

_MOST_STOPS = 150
_STOP = """target => {
  const held = document.activeElement;
  const style = getComputedStyle(held);
  const showing = [...held.getClientRects()].some((box) => {
    const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
    const uppermost = document.elementFromPoint(box.left + box.width / 2, (top + bottom) / 2);
    return top < bottom && held.contains(uppermost);
  });
  const group = target.type === "radio" && held.type === "radio" && held.name === target.name;
  return {
    what: held.outerHTML.slice(0, 120),
    isTarget: held === target,
    isInGroup: group,
    isFrame: held === document.body || held.id === "main",
    isSkipLink: held.matches(".skip") && Boolean(target.closest("main")),
    isBehind: Boolean(held.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_PRECEDING),
    hasRing: style.outlineStyle !== "none" && parseFloat(style.outlineWidth) >= 2,
    showing,
  };
}"""


class Keyboard:
    def __init__(self, page):
        self.page = page
        self.patience = None  # In milliseconds, if not the suite's usual limit.

    def press(self, key):
        self.page.keyboard.press(key)

    def reach(self, target):
        """Tabs to it, by the skip link if that leads there. Focus must show at every stop."""
        element = target.element_handle()
        stop = element.evaluate(_STOP)
        for _ in range(_MOST_STOPS):
            if stop["isTarget"]:
                return
            if stop["isSkipLink"]:
                self.press("Enter")
                self.expect_focus(self.page.get_by_role("main"), "after the skip link")
            elif stop["isInGroup"]:
                self.press("ArrowDown")
            else:
                self.press("Shift+Tab" if stop["isBehind"] else "Tab")
            stop = element.evaluate(_STOP)
            _assert_visible(stop)
        raise AssertionError(f"The keyboard does not reach {target}.")

    def activate(self, control):
        self.reach(control)
        self.press("Enter")

    def choose(self, radio):
        self.reach(radio)
        self.press("Space")
        expect(radio).to_be_checked()

    def fill(self, box, text):
        self.reach(box)
        self.press("ControlOrMeta+a")
        self.page.keyboard.insert_text(text)

    def expect_focus(self, target, when):
        expect(target, f"Focus is in the wrong place {when}").to_be_focused(timeout=self.patience)
        _assert_visible(target.evaluate(_STOP))


def _assert_visible(stop):
    if not stop["isFrame"]:
        assert stop["hasRing"], f"Focus has no ring on {stop['what']}"
        assert stop["showing"], f"Focus is out of sight on {stop['what']}"
