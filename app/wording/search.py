"""Sentences that say how a search was read."""

# By how `query` read its text. Any other text is looked for everywhere.
NARROWED_SEARCHES = {
    "reference": "The text was read as a reference, so steps that only mention it are left out.",
    "run_id": "The text was read as a run id or its start, so runs that only mention it are "
    "left out.",
}
