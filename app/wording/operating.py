"""Sentences for whoever runs the server."""

from app.policy.liveness import ALIVE_FOR
from app.wording.phrases import span

NO_WORKER = f"No worker has been seen for {span(ALIVE_FOR)}, so nothing is sent or looked up."
NO_SCHEDULER = (
    f"No scheduler and no worker has been seen for {span(ALIVE_FOR)}, so nothing is sent or "
    "looked up, and no lease or deadline is watched."
)
RUN_UNREADABLE = "Counterfoil's own code raised an error on this run."
REPLACED_FILE = (
    "{file} holds definitions that the store has replaced (version {given}), so this process runs "
    "the store's (version {current}). To go back to that file on purpose, run `counterfoil apply`."
)
LACKS_SETTINGS = "The store's definitions need these, which are not set here: {names}."
