"""The worked examples' commands, typed into one shell from start to end."""

import csv
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, closing
from email import message_from_bytes, policy
from pathlib import Path

from tests.integration.manual.pages import ROOT, blocks
from tests.support.stack import COMMAND, Stack

# A reader waits for the address. A line that exits with anything but 0 says so.
SERVE = """counterfoil serve --port 0 >serve.log 2>&1 &
until grep -qs 'is at http' serve.log; do sleep 0.1; done
"""
PREFACE = "trap 'echo Exit code $?' ERR\n"


def follow(name, folder):
    """Run the README in a copy of the example. Return the output, and keep `out` as `kept`."""
    page = f"examples/{name}/README.md"
    left_over = shutil.ignore_patterns("out", "counterfoil.db*")
    shutil.copytree((ROOT / page).parent, folder, dirs_exist_ok=True, ignore=left_over)
    *steps, finish = blocks(page, "sh")
    script = "".join([PREFACE, *steps, "cp -r out kept\n", finish])
    script = script.replace("counterfoil serve &\n", SERVE)
    with ExitStack() as held:
        for port in ("8431", "8432"):
            free = held.enter_context(socket.create_server(("127.0.0.1", 0)))
            script = script.replace(port, str(free.getsockname()[1]))
    with closing(Stack(folder)) as stack:
        path = f"{Path(COMMAND).parent}:{stack.environment['PATH']}"
        try:
            stack.spawn(script, command=("bash", "-c"), PATH=path).wait(150)
        except subprocess.TimeoutExpired:
            raise AssertionError(stack.log()) from None
        shown = stack.log()
    print(shown)
    assert "Traceback" not in shown + (folder / "serve.log").read_text()
    assert not [*folder.glob("counterfoil.db*")]
    assert_shows(shown, "".join(blocks(page, "text")))
    return shown


def assert_shows(shown, quoted):
    """Check each quoted line. `…` stands for anything, and `e-1` for any of the shop's ids."""

    def plain(text):
        return re.sub(r"\be-\d+", "e-N", re.sub(r"[ \t]+", " ", text.replace("\ufeff", "")))

    for line in filter(None, plain(quoted).splitlines()):
        pattern = ".*".join(map(re.escape, line.strip().split("…")))
        assert re.search(rf"^ ?{pattern}\s*$", plain(shown), re.MULTILINE), line


def test_one_order_is_fulfilled_and_one_is_rolled_back(tmp_path):
    shown = follow("order", tmp_path)
    assert re.findall(r"Exit code (\d+)", shown) == ["4", "3"]
    ledger = dict(
        line.split(" ", 1) for line in (tmp_path / "kept/ledger.txt").read_text().splitlines()
    )
    effects, ids = [*ledger.values()], {effect: each for each, effect in ledger.items()}
    assert sorted(effects[:2]) == [f"reserve order=order-1 sku={sku}" for sku in ("tea", "teapot")]
    assert effects[2:5] == [
        "wrap order=order-1",
        "charge order=order-1 card=card-good amount=24.1",
        "mail order=order-1 to=account-7",
    ]
    last_first = [f"order=order-2 sku={sku}" for sku in ("stove", "tent")]
    assert sorted(effects[5:7]) == [f"reserve {line}" for line in last_first]
    assert effects[7:] == [
        f"unreserve {line} reservation={ids[f'reserve {line}']}" for line in last_first
    ]


def test_each_invoice_is_paid_once_and_its_statement_mailed(tmp_path):
    shown = follow("payouts", tmp_path)
    assert re.findall(r"Exit code (\d+)", shown) == ["3"]
    with (tmp_path / "kept/bank.csv").open(newline="") as file:
        transfers = sorted(csv.DictReader(file), key=lambda row: row["Remittance"])
    assert [(row["Account"], row["Amount"]) for row in transfers] == [
        ("00101", "1234.50"),
        ("00102", "80.00"),
        ("00103", "415.25"),
        ("00204", "19.90"),
        ("00105", "2600.00"),
    ]
    mailed = []
    for file in (tmp_path / "kept/mail").iterdir():
        mail = message_from_bytes(file.read_bytes(), policy=policy.default)
        [statement] = mail.iter_attachments()
        mailed.append((statement.get_content().splitlines()[1], mail["To"].addresses[0].username))
    suppliers = ("paper", "ink", "boxes", "glue", "druck")
    assert sorted(mailed) == [
        (f"inv-{number},{row['Amount']},{row['Transfer id']}", supplier)
        for number, row, supplier in zip(range(101, 106), transfers, suppliers, strict=True)
    ]
