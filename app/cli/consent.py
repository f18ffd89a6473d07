"""Shared by the commands that change things: the confirmation prompt, and who is acting."""

import sys

import click

from app.cli.client import Client
from app.cli.options import Place, Span, View
from app.cli.output import printing
from app.errors import CounterfoilError


class NotSent(CounterfoilError):
    """The command stopped before it asked the server for any change."""

    def __init__(self, code: str, why: str) -> None:
        self.code = code
        super().__init__(f"Nothing was changed. {why}")


def asking(command: View) -> View:
    for option in (
        click.option("--wait-timeout", type=Span(0), default="10m"),
        click.option("--wait-interval", type=Span(0.01), default="1s"),
        click.option("--wait", is_flag=True, help="Wait until no automatic work is left."),
        click.option("--yes", "-y", is_flag=True, help="Do not ask. All checks still apply."),
    ):
        command = option(command)
    return command


def client_for(place: Place, person: str | None) -> Client:
    if person is not None and place.url:
        printing.line("The name that you gave is not used: the token identifies you.", aside=True)
    return Client(place, person)


def ask(question: str, yes: bool) -> None:
    if yes:
        return
    if not has_terminal():
        raise NotSent("confirmation_required", "There is no terminal to ask on. Pass --yes.")
    try:
        is_agreed = click.confirm(question, err=True)
    except click.Abort:
        is_agreed = False
    if not is_agreed:
        raise NotSent("declined", "You did not confirm it.")


def has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()
