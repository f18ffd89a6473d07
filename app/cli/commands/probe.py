"""The `probe` command, which tests a destination against its adapter's contract."""

from typing import TYPE_CHECKING, Any, BinaryIO

import click

from app.cli import consent, exits
from app.cli.options import Place, Span, located, output
from app.cli.output import printing

if TYPE_CHECKING:
    from app.probe.record import Record

_EXIT_CODES = {"held": 0, "broke": 3, "inconclusive": 4, "interrupted": 130}


@click.command()
@click.argument("adapter")
@click.option(
    "--input",
    "file",
    type=click.File("rb"),
    required=True,
    help="The adapter's input, as JSON. With JSON Lines, each key takes the next line.",
)
@click.option(
    "--step", metavar="WORKFLOW/STEP", help="The step whose withdrawal to use, if several have one."
)
@click.option(
    "--max-wait",
    type=Span(0),
    default="3m",
    help="The longest wait for a rate limit, a lookup or queued work.",
)
@click.option("--yes", "-y", is_flag=True, help="Make real effects without asking.")
@output
@located("config")
def probe(place: Place, adapter: str, file: BinaryIO, step: str | None, **given: Any) -> None:
    """Test ADAPTER's destination against its declared contract. This makes real effects.

    The exit code is 0 if what was tested held, 3 if a guarantee broke, 4 if the test
    was inconclusive, 5 if it was not confirmed and 130 if it was interrupted.
    """
    import asyncio
    import os

    from app.cli.files.json_inputs import inputs_in
    from app.cli.files.text import content_of
    from app.definitions.load import load
    from app.probe import trials
    from app.probe.caller import TimeSource
    from app.probe.subject import subject_in
    from app.probe.wording import doubtful_withdrawal, warning

    name = getattr(file, "name", "<stdin>")
    samples = [value for _, value in inputs_in(content_of(file, name), name)]
    subject = subject_in(load(place.config), adapter, samples, step)
    request, undo = subject.first_request(os.environ), subject.withdrawal
    record = subject.blank_record(given["max_wait"])
    undone_by, limits = (undo.adapter.contract.adapter, undo.limits) if undo else (None, None)
    for line in warning(record, request, undone_by, limits):
        _say(line)
    if fault := subject.withdrawal_fault(os.environ):
        _say(doubtful_withdrawal(fault))
    try:
        consent.ask("Go on?", given["yes"])
    except consent.NotSent as refusal:
        exits.report(refusal, given["output"])
        raise SystemExit(exits.NOT_SENT) from None
    folder = place.config.resolve().parent
    view = view_of(
        asyncio.run(trials.probe(subject, record, folder, os.environ, _say, TimeSource()))
    )
    printing.show(view, given["output"], _print)
    raise SystemExit(_EXIT_CODES[view["result"]])


def _say(line: str) -> None:
    printing.line(line, aside=True)


def view_of(record: "Record") -> dict[str, Any]:
    from app.probe import wording as words
    from app.probe.judge import judge, result_of
    from app.probe.record import effects

    verdicts = judge(record)
    result = result_of(record, verdicts)
    return {
        "adapter": record.contract.adapter,
        "result": result,
        "message": words.conclusion(record, result),
        "halted": record.halt,
        "checks": [
            {
                "name": check,
                "verdict": verdict.status,
                "code": verdict.code,
                "text": words.reason(record, check, verdict),
            }
            for check, verdict in verdicts.items()
        ],
        "effects": [{**vars(effect), "text": words.fate(effect)} for effect in effects(record)],
    }


def _print(view: dict[str, Any]) -> None:
    from app.probe import wording as words

    checks = [(c["name"].replace("_", " "), c["verdict"], c["text"]) for c in view["checks"]]
    printing.section()
    printing.table(("CHECK", "VERDICT", "WHY"), (c for c in checks if c[1] != "not_declared"))
    if left_out := [name for name, verdict, _ in checks if verdict == "not_declared"]:
        printing.line(words.not_declared(left_out))
    printing.section()
    if view["effects"]:
        printing.table(("EFFECT", "KEY", "NOW"), map(_row, view["effects"]))
    else:
        printing.line(words.NOTHING_LEFT)
    printing.section()
    printing.line(view["message"])


def _row(effect: dict[str, Any]) -> tuple[str, str, str]:
    as_uuid = f" ({effect['key_uuid']})" if effect["key_uuid"] else ""
    return effect["reference"] or "unknown", effect["key"] + as_uuid, effect["text"]
