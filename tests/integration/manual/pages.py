"""Reads the manual's pages and the examples in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[3]
_PATTERNS = ("*.md", "docs/*/*.md", "client/*.md", "examples/*/*.md")
PAGES = {
    str(file.relative_to(ROOT)): file.read_text(encoding="utf-8")
    for pattern in _PATTERNS
    for file in sorted(ROOT.glob(pattern))
}
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
_COMMAND = re.compile(r"(?:^|[|(]\s*|=\S+ |/bin/)counterfoil ([^|)&>#\n]+)", re.MULTILINE)
# These have tests of their own, beside those of the feature that they describe.
_TESTED_ELSEWHERE = (
    "docs/build/outbox.md",
    "docs/build/testing.md",
    "docs/build/typescript.md",
    "docs/operate/containers.md",
    "docs/operate/erasing.md",
    "docs/operate/tracing.md",
    "docs/reference/protocol.md",
    "examples/django/README.md",
)
TESTED_HERE = [page for page in PAGES if page not in _TESTED_ELSEWHERE]


def named(name):
    """Return the path of the manual's one page with this name, in whichever folder it is."""
    [page] = [each for each in PAGES if each.startswith("docs/") and each.endswith(f"/{name}.md")]
    return page


def blocks(page, language):
    return [code for kind, code in _BLOCK.findall(PAGES[page]) if kind == language]


def prose(page):
    return _BLOCK.sub("", PAGES[page])


def command_lines(page):
    """Return the arguments of each `counterfoil` in the page's shell examples."""
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    return [shlex.split(line) for line in _COMMAND.findall(script)]
