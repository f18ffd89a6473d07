"""Makes each call of a protocol case with the Python client. ../README.md has the format."""

import sys
from contextlib import suppress

from counterfoil_client import Counterfoil, CounterfoilError, Guard, exact_json

RUN = ("id", "workflow", "state", "fulfilled", "moving", "text", "awaited_signals", "document")
CALL = ("key", "key_uuid", "input", "timeout", "attempt")


class JobError(Exception):
    pass


def serve():
    while (line := sys.stdin.readline()) and (command := exact_json.loads(line))[
        "call"
    ] != "resume":
        print(exact_json.dumps(perform(**command)), flush=True)


def perform(call, arguments, block, client):
    ran = []

    def play(given):
        ran.append({name: getattr(given, name) for name in CALL})
        for action, *values in block:
            match action:
                case "raise":
                    raise JobError(*values)
                case "echo":
                    given.succeeded(*values, given.input)
                case "swallow":
                    with suppress(BaseException):
                        getattr(given, values[0])(*values[1:])
                case "hold":
                    print('{"is_holding": true}', flush=True)
                    serve()
                case _:
                    getattr(given, action)(*values)

    try:
        counterfoil = Counterfoil(client["url"], client["token"], patience=client["patience"])
        made = getattr(counterfoil, call)(**arguments)
        is_guard = isinstance(made, Guard)
        given = vars(made.run(play)) if is_guard else {name: getattr(made, name) for name in RUN}
        outcome = {"gives": given}
    except Exception as error:
        outcome = {"raises": describe(error)}
    return {**outcome, "blocks_run": len(ran), "ran": ran[0] if ran else None}


def describe(error):
    fields = {"message": str(error), "type": type(error).__name__}
    if isinstance(error, CounterfoilError):
        fields |= {"reference": getattr(error, "reference", None), **vars(error)}
        if "until" in fields:
            fields["until"] = error.until.isoformat()
    elif type(error) in (ValueError, TypeError, RuntimeError):
        fields["type"] = "misuse"
    return fields


serve()
