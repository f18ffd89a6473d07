"""Describes an adapter to people, including what is specific to a mail or a command."""

from app.definitions.adapters.command import Command
from app.definitions.adapters.smtp import Smtp
from app.definitions.model import Adapter
from app.policy.classify.command import may_be_a_crash
from app.policy.model.enums import Mode
from app.policy.privacy.redaction import visible
from app.wording.contracts import guarantees
from app.wording.phrases import series, span

_TLS = {
    "starttls": "only after STARTTLS, to a server whose certificate is verified",
    "implicit": "over TLS, to a server whose certificate is verified",
    "none": "without TLS, so it can be read and changed on the way",
}
_NO_EFFECT = {
    "rejected": "a rejection, with no effect",
    "retryable": "no effect, so it is tried again",
    "rate_limited": "a rate limit, with no effect",
}


def of_adapter(adapter: Adapter, has_statement: bool = False) -> list[str]:
    sentences = []
    if isinstance(adapter.call, Smtp):
        sentences += _mail(adapter.call)
    if isinstance(adapter.call, Command):
        sentences += _command(adapter.call, adapter)
    if adapter.retryable is not None:
        sentences.append(
            "A reply that matches `retryable` had no effect, so the call is tried again, no sooner "
            "than its Retry-After. It settles no doubt about an earlier attempt."
        )
    sentences += [*_sign_in(adapter), *guarantees(adapter.contract, has_statement)]
    if adapter.health:
        sentences.append(
            "While its circuit breaker is open, a trial write that is not a repeat waits until "
            "the health check answers with a 2xx, for up to 10 minutes."
        )
    for noun, query in (("lookup", adapter.lookup), ("progress query", adapter.progress)):
        if query and isinstance(query.call, Command):
            answer = _codes(query.call.exit_codes.succeeded).lower()
            sentences.append(
                f"Its {noun} runs {_program(query.call)}, and only {answer} is an answer."
            )
    if adapter.contract.mode is Mode.COMPUTE:
        what = "output" if adapter.result is None else "result"
        sentences.append(f"Its {what} is named by its digest, and kept for download.")
    return sentences


def _sign_in(adapter: Adapter) -> list[str]:
    sentences = []
    if adapter.auth and adapter.auth.oauth2:
        refusal = "A refused sign-in" if isinstance(adapter.call, Smtp) else "A 401"
        sentences += [
            "It signs in with an OAuth 2.0 access token, which is renewed early and never stored. "
            f"{refusal} had no effect, so the call is tried again with a new token.",
            "Its token URL and client id name the account, so a new client secret needs no "
            "approval.",
        ]
    if adapter.auth and adapter.auth.client_cert is not None:
        sentences.append("It presents a client certificate (mutual TLS).")
    if adapter.account:
        sentences.append(
            f"Its secrets are taken to belong to the account {visible(adapter.account)}, so a step "
            "in doubt needs no approval when they change."
        )
    return sentences


def _mail(smtp: Smtp) -> list[str]:
    return [
        f"It sends a mail {_TLS[smtp.tls]}.",
        *(
            f"It attaches the output of step {name}, and sends nothing if that was not kept."
            for name in smtp.outputs
        ),
        "Until the message's final dot, a failure leaves no effect. From then until the server "
        "answers, it leaves the mail in doubt. A 4xx is tried again, and a 5xx is a rejection.",
        "If any recipient is refused, it goes to nobody."
        if smtp.all_or_none
        else "If some recipients are refused, it goes to the others once, and names those missed.",
        "Success means that the server took the mail, and not that it was delivered.",
    ]


def _command(command: Command, adapter: Adapter) -> list[str]:
    declared, contract = command.exit_codes, adapter.contract
    sentences = [
        f"It runs {_program(command)}, and ends it with its process group "
        f"after {span(contract.timeout)}.",
        f"{_codes(declared.succeeded)} means success.",
    ]
    is_write = contract.mode is Mode.WRITE
    named = [code for name in _NO_EFFECT for code in getattr(declared, name)]
    ignored = tuple(code for code in named if is_write and may_be_a_crash(code))
    for name, meaning in _NO_EFFECT.items():
        if codes := tuple(code for code in getattr(declared, name) if code not in ignored):
            sentences.append(f"{_codes(codes)} means {meaning}.")
    if is_write:
        sentences.append("Any other exit code, a signal or unreadable output leaves it in doubt.")
    if ignored:
        sentences.append(
            f"{_codes(ignored)} does too, although it is declared: a crash also gives it."
        )
    return sentences


def _program(command: Command) -> str:
    named = command.run[0]
    return visible(named) if isinstance(named, str) else "the program that a setting names"


def _codes(codes: tuple[int, ...]) -> str:
    return f"Exit code {series(map(str, codes)).replace(' and ', ' or ')}"
