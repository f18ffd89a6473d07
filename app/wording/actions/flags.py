"""The sentences that tell a person which flags an action lacks, and what to type."""


def needs(flags: str) -> str:
    return f"It needs {flags}."


def required(what: str, finding: str | None) -> str:
    return f"Required{f' with --finding {finding}' if finding else ''}: {what}."


def either(flag: str) -> str:
    return f"Give {flag} or --no-{flag.removeprefix('--')}."


def one_of(options: list[str]) -> str:
    return f"Choose from {', '.join(options)}."


def if_just_now(flag: str, now: str) -> str:
    return f"If that was just now, add {flag} {now}"


def if_current_input(flag: str, digest: str) -> str:
    return f"If you compared the step's current input, add {flag} {digest}"
