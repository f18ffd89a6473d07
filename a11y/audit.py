"""The checks of every view: axe in light and dark mode, reflow, large text and forced colours."""

from pathlib import Path

from axe_playwright_python.sync_playwright import Axe

TAGS = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]
NARROW = {"width": 320, "height": 640}
_LAYOUT = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
_LOADED = Axe(axe_script="null")  # `Axe.run` evaluates its script each time, and once is enough.


def run(page):
    """Run the checks, and leave the page as it was."""
    if not page.evaluate("Boolean(window.axe)"):
        page.evaluate(Axe().axe_script)
        page.evaluate(_LAYOUT)
    # List every rule, since axe would otherwise leave out the experimental ones.
    rules = page.evaluate("tags => axe.getRules(tags).map((rule) => rule.ruleId)", TAGS)
    rules.remove("hidden-content")  # It is slow, and can only ask for a review, never fail.
    results = {}
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        results[scheme] = _axe(page, rules)
    found = {
        **{f"axe, {scheme}": result.pop("violations") for scheme, result in results.items()},
        "320 px": _narrow(page),
        "200% text": _large_text(page),
        "forced colours": _forced_colours(page),
    }
    return {
        "axe": {"version": page.evaluate("axe.version"), "rules": len(rules), **results["light"]},
        "counts": {check: len(faults) for check, faults in found.items()},
        "faults": [f"{check}: {fault}" for check, faults in found.items() for fault in faults],
    }


def _axe(page, rules):
    options = {"runOnly": rules, "resultTypes": ["violations"], "selectors": False}
    response = _LOADED.run(page, options=options).response
    kinds = ("violations", "passes", "incomplete", "inapplicable")
    assert {rule["id"] for kind in kinds for rule in response[kind]} == {*rules}
    violations = [
        f"{rule['id']} ({rule['help']}) at {node['html'][:160]}"
        for rule in response["violations"]
        for node in rule["nodes"]
    ]
    undecided = [rule["id"] for rule in response["incomplete"]]
    if "color-contrast" in undecided:
        # axe gives up on text that overlaps other elements, as a dialog's does.
        undecided.remove("color-contrast")
        violations += page.evaluate("layoutChecks.faintText()")
    return {"violations": violations, "passed": len(response["passes"]), "undecided": undecided}


def _narrow(page):
    usual = page.viewport_size
    page.set_viewport_size(NARROW)
    faults = page.evaluate("layoutChecks.overflows()")
    # The two rules whose answers depend on the width.
    faults += _axe(page, ["target-size", "scrollable-region-focusable"])["violations"]
    page.set_viewport_size(usual)
    return faults


def _large_text(page):
    """Enlarge text by the browser's own setting, which also moves breakpoints given in ems."""
    devtools = page.context.new_cdp_session(page)
    page.evaluate("layoutChecks.noteTextSizes()")
    devtools.send("Page.setFontSizes", {"fontSizes": {"standard": 32, "fixed": 26}})
    faults = page.evaluate("[...layoutChecks.unenlarged(), ...layoutChecks.overflows()]")
    devtools.send("Page.setFontSizes", {"fontSizes": {"standard": 16, "fixed": 13}})
    devtools.detach()
    return faults


def _forced_colours(page):
    page.evaluate("layoutChecks.noteFills()")
    page.emulate_media(forced_colors="active")
    faults = page.evaluate("layoutChecks.lostWithColour()")
    page.emulate_media(forced_colors="none")
    return faults
