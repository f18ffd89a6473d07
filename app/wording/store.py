"""What is said of a restored store, and of data that retention has removed."""

REMOVED = "Removed by retention."
INTERVAL = "The store knows nothing from {since} to {until}. Steps in doubt: {doubts:,}."
BEFORE_RESUMING = (
    "Make sure that no process of the store that was lost is still running.",
    "Have the runs of that interval submitted again, under their ids. Until you resume, each "
    "starts in doubt. After that, each is sent as new.",
    "Do again what was decided in that interval: stops, pauses, withdrawals, disabled accounts, "
    "revoked tokens and changed passwords.",
)
CHOOSE_ACCESS = (
    "Nothing was changed. The copy has tokens or passwords of {names}, and cannot know which were "
    "revoked since. Pass --revoke-access to end them all. Or pass --keep-access, and shut out "
    "again whoever was shut out since, before you start `serve`."
)
NEXT = "All writes are paused, and lookups go on. Start `serve`. Then `counterfoil resume store`."
RESUMED = "Writes go on. A step in doubt is sent only when that is shown to be safe."
NOT_PAUSED = "No restore is pausing this store."
KINDS_OF_COPY = {
    "counterfoil resume store": "It was moved, and nothing has run on the original since",
    "counterfoil restore --in-place": "It replaces a store that went on after the copy was made",
    "counterfoil restore --in-place --as-new": "It is a separate copy, such as staging",
}
HELD = "This store was copied or moved, and sends nothing until an admin says which. " + " ".join(
    f"{meaning}: `{command}`." for command, meaning in KINDS_OF_COPY.items()
)
IF_MOVED = (
    "If the original has run since the copy was made, or ever runs again, steps are sent twice."
)
MOVED = "The store is at home here, and is no longer held as a copy."
SEPARATE = (
    "This is now a store of its own, with new keys. It sends nothing for the runs that it had. "
    "New runs are sent as usual, so check that its settings name the destinations that you mean."
)


NO_WORKER = "No worker has been seen for {span}, so nothing is sent or looked up."
NO_SCHEDULER = (
    "No scheduler and no worker has been seen for {span}, so nothing is sent or "
    "looked up, and no lease or deadline is watched."
)
RUN_UNREADABLE = "Counterfoil's own code raised an error on this run."
REPLACED_FILE = (
    "{file} holds definitions that the store has replaced (version {given}), so this process runs "
    "the store's (version {current}). To go back to that file on purpose, run `counterfoil apply`."
)
LACKS_SETTINGS = "The store's definitions need these, which are not set here: {names}."
