"""The docs keep up with the product."""

import re
from pathlib import Path

import pytest

from app.cli.main import counterfoil
from app.definitions.adapters import AdapterSchema
from app.definitions.load import from_text
from app.policy import vocabulary as names

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")


def test_example_definitions_are_valid():
    [example] = re.findall(r"```yaml\n(.*?)```", page("definitions"), re.DOTALL)
    assert [*from_text(example).workflows["order"].plan.steps] == ["pay", "deliver"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("concepts", [*names.State, *names.Ending, *names.Category, *names.RunState]),
        ("actions", names.ActionName),
        ("api", names.ErrorCode),
        ("definitions", AdapterSchema().fields),
        ("commands", counterfoil.commands),
    ],
)
def test_every_public_name_is_documented(name, words):
    assert [word for word in words if not re.search(rf"`{word}\b", page(name))] == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", file.read_text(encoding="utf-8"))
    assert [target for target in targets if not (file.parent / target).exists()] == []
