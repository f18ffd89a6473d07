"""Messages that say why the rows of a file were not started. None holds a value from a row."""

MATCH_AGAIN = "Runs have started under this name since the rows were matched. Match them again."


def taken(name: str, other: str) -> str:
    return (
        f"The id {name} belongs to a run with another {other}. If these rows are the same "
        "requests, they have run already. If they are not, use another id. Nothing was started."
    )


def ambiguous(name: str, run_id: str) -> str:
    return (
        f"This row has the same input as the run {run_id}, and nothing shows whether that run "
        f"came from the file {name}. If it is the same request, remove the row. If it is a second "
        "one, move the row to a file with another id. Nothing was started."
    )


def edited(name: str) -> str:
    return (
        f"Rows that ran under the id {name} are missing, and others are new. If a row was "
        "changed, starting it would repeat its effect. Nothing was started."
    )


def form_lost(name: str) -> str:
    return (
        f"The store was restored, and no longer knows which ids the rows of {name} had. A row that "
        "got another id now would be sent under another key. Nothing was started."
    )
