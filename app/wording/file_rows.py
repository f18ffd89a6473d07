"""Messages that say why the rows of a file were not started. None holds a value from a row."""

RENUMBERED = (
    "This row already ran under another id, which a newer `counterfoil` command gave it. "
    "Upgrade this copy of the command."
)
MATCH_AGAIN = "Runs have started under this name since the rows were matched. Match them again."
NOTHING_STARTED = "Nothing was started."
TOTALS = "This looks like a totals row. Delete it. If it is a request, pass --not-total {}."
EXTRA_COMMAS = (
    "This row has more commas than the heading row. Put quotes around a cell that holds a comma."
)
HIDDEN = "This row is hidden or filtered out. Show it if it should start, and delete it if not."
HEADINGS_AGAIN = "This row repeats the headings. Delete it."
ABOVE_HEADINGS = (
    "This row looks like a request, but is above the headings. Move the headings to the top, "
    "or put an empty row above them if this is a title."
)
CUT = "The file ends in the middle of this row, so it may have been cut short."
CURRENCY_IN_INTEGER = (
    "This has a currency sign, but the field is an integer and may count cents. Remove the sign."
)
NOT_JSON = 'This field is a list or an object, so its cell must hold JSON, such as ["a", "b"].'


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


def needs_schema(workflow: str) -> str:
    return (
        f"A sheet needs the name and type of each field. Give {workflow} an `input` schema with "
        "`properties`, or use JSON Lines. Nothing was started."
    )


def row_count(file: str, count: int, most: int) -> str:
    if count:
        return f"{file} has more than {most:,} rows. Split it."
    return f"{file} has no rows below its headings."


def same_field(first: str, second: str, field: str) -> str:
    return f"Columns {first} and {second} are both the field {field}. Remove or rename one."


def several_fields(heading: str, fields: str) -> str:
    return f'The heading "{heading}" fits several fields: {fields}. Use the exact name of one.'


def missing_columns(missing: str, present: str) -> str:
    return f"These required columns are missing: {missing}. The columns are {present}."


def unknown_columns(unknown: str, fields: str) -> str:
    return (
        f"These columns match no field: {unknown}. The fields are {fields}. "
        "Rename each column, or leave it out with --ignore-column."
    )


def no_heading(cell: str) -> str:
    return f"The cell {cell} has no heading above it. Check that the row's cells have not shifted."


def same_input(row: str) -> str:
    return f"This input is the same as on {row}. Remove one, or pass --id if both are meant."
