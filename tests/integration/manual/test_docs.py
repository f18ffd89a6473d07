"""The manual keeps up with the product."""

import json
import re
import shlex
import subprocess

import click
import pytest
from ruamel.yaml import YAML

from app.api.app import create_api
from app.api.schemas.filters import StepFilter
from app.cli.main import counterfoil
from app.definitions.adapters.schema import AdapterSchema
from app.definitions.load import from_text
from app.definitions.workflows import WorkflowSchema
from app.policy.model import enums as names
from app.storage.migrate import FORMATS
from app.web.app import create_app
from tests.integration.manual.pages import PAGES, ROOT, blocks, command_lines, named, prose

each_page = pytest.mark.parametrize("page", PAGES)
OF_OTHER_PROGRAMS = (
    "docs/build/outbox.md",
    "docs/contribute/development.md",
    "docs/operate/containers.md",
    "docs/reference/performance.md",
    "examples/celery/README.md",
)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("concepts", [*names.State, *names.Ending, *names.Category, *names.RunState]),
        ("actions", names.ActionName),
        ("accounts", names.Role),
        ("api", names.ErrorCode),
        ("definitions", [*AdapterSchema().fields, *WorkflowSchema().fields]),
        ("commands", counterfoil.commands),
    ],
)
def test_every_public_name_is_documented(name, words):
    assert [word for word in words if not re.search(rf"`{word}\b", PAGES[named(name)])] == []


def test_every_filter_is_documented():
    # The manual gives a filter's forms for a maximum and for a whole run by a rule.
    plain = {name.replace("max_", "min_").replace("run_", "") for name in StepFilter().fields}
    table = PAGES[named("filters")].partition("## Fields")[0]
    assert [name for name in plain if f"`{name}`" not in table] == []


@pytest.mark.parametrize("name", ["architecture", "development", "extending"])
def test_files_that_contributors_are_sent_to_exist(name):
    paths = re.findall(r"`(\w+/[\w/.]*)`", prose(named(name)))
    assert paths
    missing = [p for p in paths if not ((ROOT / p).exists() or (ROOT / "app" / p).exists())]
    # `foo` is the adapter type that the reader adds, and the table of tests leaves out `tests/`.
    assert [p for p in missing if "foo" not in p and not (ROOT / "tests" / p).exists()] == []


def test_documented_calls_are_those_of_the_api():
    def shape(path):
        path = re.sub(r"<[^>]+>|(?<=/actions/)\w+|(?<=/pauses/)\w+|\b[A-Z]+\b", "*", path)
        return path.removeprefix("/api/v1")

    rules = [rule.rule for rule in create_api(None).url_map.iter_rules()]
    written = re.findall(r"`(?:GET|POST|PUT) (/[^`?]+)", PAGES["docs/reference/api.md"])
    assert {*map(shape, written)} == {shape(rule) for rule in rules if rule.startswith("/api/")}


def flags_of(command):
    own = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
    return own.union(*map(flags_of, getattr(command, "commands", {}).values()))


def test_every_flag_that_is_named_exists():
    known = {*flags_of(counterfoil), "--help"}
    for page in sorted({*PAGES} - {*OF_OTHER_PROGRAMS}):
        spans = " ".join(re.findall(r"`([^`]+)`", prose(page)))
        assert {*re.findall(r"(?<![\w-])--[a-z][a-z-]*(?![\w=-])", spans)} <= known, page


def test_documented_metrics_are_those_served(bench):
    headers = {"Authorization": f"Bearer {bench.define('adapters: {}').token('viewer')}"}
    answer = create_app(bench.engine).test_client().get("/metrics", headers=headers)
    served = re.findall(r"^# TYPE (\w+)", answer.text, re.MULTILINE)
    assert {*re.findall(r"`(counterfoil_\w+)", PAGES["docs/operate/operating.md"])} == {*served}


def test_changelog_lists_every_store_format():
    assert re.findall(r"^\| (\d{4}) ", PAGES["CHANGELOG.md"], re.MULTILINE) == FORMATS


def test_readme_lists_every_page():
    assert [p for p in PAGES if p.startswith("docs/") and f"({p})" not in PAGES["README.md"]] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        file = ((ROOT / page).parent / path).resolve() if path else ROOT / page
        assert file.exists()
        assert not anchor or anchor in anchors(str(file.relative_to(ROOT))), path


@each_page
def test_examples_load(page):
    for example in blocks(page, "yaml"):
        sections = YAML(typ="safe").load(example)
        # One is for Prometheus. A workflow alone is run, with adapters, in test_doc_examples.py.
        if "scrape_configs" not in sections and [*sections] != ["workflows"]:
            from_text(example if "adapters" in sections else f"adapters: {{}}\n{example}")
    for example in blocks(page, "json"):
        json.loads(example)
    for example in blocks(page, "sh"):
        subprocess.run(["bash", "-n", "-c", example], check=True)


def parse(command, arguments):
    while isinstance(command, click.Group):
        name, *arguments = arguments
        command = command.commands[name]
    command.make_context(command.name, list(arguments)).close()


@each_page
def test_command_lines_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("order.json", "sample.json", "may.csv", "gift.json", "declined.json"):
        (tmp_path / name).touch()
    for arguments in command_lines(page):
        parse(counterfoil, arguments)
    for line in re.findall(r"`counterfoil ([^`]+)`", prose(page)):
        # A sentence may leave arguments out, or give their names in capitals.
        try:
            parse(counterfoil, shlex.split(line.replace("ROLE", "admin")))
        except click.MissingParameter:
            continue
