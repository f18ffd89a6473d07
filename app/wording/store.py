"""Messages about the store: restores, copies, retention, missing workers and old definitions."""

REMOVED = "Removed by retention or an erasure."
INTERVAL = "The store has no record from {since} to {until}. Steps in doubt: {doubts:,}."
BEFORE_RESUMING = (
    "Make sure that no process is still running on the lost store.",
    "Submit the runs of that interval again, with their original ids. Until you resume, each "
    "starts in doubt. After that, each is sent as new.",
    "Repeat the decisions made in that interval: stops, pauses, withdrawals, disabled accounts, "
    "revoked tokens and changed passwords.",
)
CHOOSE_ACCESS = (
    "Nothing was changed. The copy has tokens or passwords of {names}, and cannot know which were "
    "revoked since. Pass --revoke-access to revoke them all. Or pass --keep-access, and before "
    "you start `serve`, revoke again any access that was revoked since the copy was made."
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
MOVED = "The store's new location is recorded, and it is no longer held as a copy."
SEPARATE = (
    "This is now a store of its own, with new keys. It sends nothing for the runs that it had. "
    "New runs are sent as usual, so check that its settings name the destinations that you mean."
)


NO_WORKER = "No worker has been seen for {span}, so nothing is sent or looked up."
NO_SCHEDULER = (
    "No scheduler and no worker has been seen for {span}, so nothing is sent or "
    "looked up, and leases and deadlines do not expire."
)
RUN_UNREADABLE = "Counterfoil's own code raised an error on this run."
REPLACED_FILE = (
    "{file} holds definitions that the store has replaced (version {given}), so this process runs "
    "the store's (version {current}). To go back to that file on purpose, run `counterfoil apply`."
)
LACKS_SETTINGS = "The store's definitions need these, which are not set here: {names}."
