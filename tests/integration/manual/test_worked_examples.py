"""The worked examples' commands, typed into one shell from start to end."""

import csv
import re
import shutil
from email import message_from_bytes, policy
from pathlib import Path

from tests.integration.manual.pages import PAGES, ROOT
from tests.integration.manual.walkthrough import follow
from tests.support.stack import COMMAND


def follow_example(name, folder, normalise=str):
    """Run the README in a copy of the example. Keep `out` as `kept`, and return the exit codes."""
    left_over = shutil.ignore_patterns("out", "counterfoil.db*")
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True, ignore=left_over)
    page = PAGES[f"examples/{name}/README.md"].replace("kill %1", "cp -r out kept\nkill %1")
    output, exit_codes = follow(page, Path(COMMAND).parent, folder, normalise)
    assert "Traceback" not in output
    assert not [*folder.glob("counterfoil.db*")]
    return exit_codes


def in_any_order(text):
    """Hide what depends on which of an order's lines reached the shop first."""
    return re.sub(r"\be-\d+", "e-N", re.sub(r"( reserve \S+ sku=)\w+", r"\1", text))


def test_one_order_is_fulfilled_and_one_is_rolled_back(tmp_path):
    assert follow_example("order", tmp_path, in_any_order) == [4, 3]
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
    assert follow_example("payouts", tmp_path) == [3]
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
