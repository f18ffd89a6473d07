"""The quick start and the guide to a first endpoint, each typed into a shell in an empty folder."""

import re
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from app.cli.main import counterfoil
from tests.integration.manual.pages import PAGES
from tests.integration.manual.walkthrough import follow, follow_quick_start, shows
from tests.support.orders import Orders
from tests.support.stack import COMMAND

COMMANDS = Path(COMMAND).parent


def test_quick_start_prints_what_it_shows_and_charges_each_order_once(tmp_path):
    follow_quick_start(COMMANDS, tmp_path)
    charges = (tmp_path / "charges.txt").read_text().splitlines()
    assert [line.split()[1] for line in charges] == ["order-1", "order-2"]


def test_own_endpoint_gets_one_verified_order(tmp_path, destination):
    orders = Orders(destination, time.time)
    page = PAGES["docs/build/your-endpoint.md"].replace("http://127.0.0.1:8000", destination.url)
    shown, exit_codes = follow(page.replace("probe create", "probe -y create"), COMMANDS, tmp_path)
    assert exit_codes == []
    assert [order.key.split("-")[0] for order in orders.made] == ["probe", "first.create"]
    assert re.search(r"reference +held", shown)
    assert "The order was verified as o-2." in shown
    # After a stop, a copy of the file alone must be the whole store.
    assert not (tmp_path / "counterfoil.db-wal").exists()


@pytest.mark.parametrize(
    ("shown", "matches"),
    [
        ("a   1\nb 2\nc 3", True),
        ("a …\n…\nc 3", True),
        ("a 1\nc 3", False),
        ("…\nb 2\na 1\n…", False),
        ("a 1\nb 2", False),
        ("a … 3", False),
    ],
)
def test_shown_output_may_leave_out_only_what_it_marks(shown, matches):
    assert shows(shown, "a 1\n\nb  2\nc 3\n") is matches


@pytest.mark.parametrize("name", ["counterfoil.yaml", "provider.py"])
def test_sample_replaces_no_file_and_is_written_whole_or_not_at_all(tmp_path, name):
    (tmp_path / name).write_text("mine")
    arguments = ["init", "--sample", "--config", str(tmp_path / "counterfoil.yaml")]
    done = CliRunner().invoke(counterfoil, arguments)
    assert (done.exit_code, f"{name} exists" in done.output) == (1, True)
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {name: "mine"}


def test_sample_and_recipe_exclude_each_other(tmp_path):
    arguments = ["init", "--sample", "--recipe", "smtp", "--config", str(tmp_path / "a.yaml")]
    assert CliRunner().invoke(counterfoil, arguments).exit_code == 2
    assert [*tmp_path.iterdir()] == []
