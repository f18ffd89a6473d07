"""The report for testers: for each scenario a screenshot, the transcripts and the audits."""

import base64
import re
import shutil
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import jinja2

from app.scenarios.scripts import SCENARIOS

PROPERTY = "a11y"
_ELSEWHERE = "index"


@dataclass
class Chapter:
    name: str
    title: str
    story: str
    screenshot: str | None = None
    audits: list = field(default_factory=list)
    transcripts: dict = field(default_factory=dict)
    failures: dict = field(default_factory=dict)
    tests: int = 0


class Collector:
    """A pytest plugin."""

    def __init__(self, folder):
        self.folder, self.records, self.failures = folder, {}, {}

    def pytest_runtest_logreport(self, report):
        if report.failed and report.nodeid.startswith("a11y/"):
            crash = getattr(report.longrepr, "reprcrash", None)
            self.failures.setdefault(report.nodeid, crash.message if crash else report.longreprtext)
        if record := dict(report.user_properties).get(PROPERTY):
            self.records[report.nodeid] = record

    def pytest_terminal_summary(self, terminalreporter):
        if self.records or self.failures:
            page = write(self.folder, self.records, self.failures)
            terminalreporter.write_line(f"Accessibility report: {page}")


def write(folder, records, failures):
    chapters = _chapters(records, failures)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for chapter in chapters:
        if chapter.screenshot:
            (folder / f"{chapter.name}.png").write_bytes(base64.b64decode(chapter.screenshot))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    page = templates.get_template("report.html").render(
        chapters=chapters,
        audits=[audit for chapter in chapters for audit in chapter.audits],
        failures=failures,
        made_at=datetime.now(UTC),
    )
    (folder / "index.html").write_text(page, encoding="utf-8")
    return folder / "index.html"


def _chapters(records, failures):
    chapters = {name: Chapter(name, each.title, each.story) for name, each in SCENARIOS.items()}
    chapters[_ELSEWHERE] = Chapter(_ELSEWHERE, "Outside any scenario", "")
    # Sorted, since workers finish in any order. Reversed, so that a scenario's opening leads.
    for test in sorted({*records, *failures}, key=lambda test: test.split("::"), reverse=True):
        record = records.get(test, {})
        chapter = chapters[record.get("scenario") or _ELSEWHERE]
        chapter.tests += 1
        chapter.screenshot = record.get("screenshot") or chapter.screenshot
        chapter.audits += record.get("audits", [])
        name = re.split(r"[\[@]", test.partition("::test_")[2])[0].replace("_", " ").capitalize()
        if record.get("transcript"):
            chapter.transcripts[f"{name} ({record['reader']})"] = record["transcript"]
        if test in failures:
            chapter.failures[test] = failures[test]
    return [*chapters.values()]
