"""Messages of the test server, for the developer whose tests use it."""

NOT_LOOPBACK = "--socket must name a socket that listens on loopback."
NO_SETTINGS = "The pytest plugin runs this command, and gives it its settings on standard input."
NO_TEST = (
    "Counterfoil was called outside a test that uses the fixture `counterfoil` or "
    "`counterfoil_server`. Add one of them to the test."
)
NOT_THE_PLUGIN = "Only the pytest plugin controls the test server."
LOST_REPLY = "The test discarded the reply."
OTHER_HOST = (
    "Nothing was sent to {host}. The test server connects only to this machine, and to the hosts "
    "in the pytest setting counterfoil_hosts."
)
MISSING_SETTINGS = (
    "The definitions read {names}, which the fixture `counterfoil_env` does not give. The test "
    "server takes no such value from the shell."
)
STILL_BUSY = (
    "The worker was still busy after {seconds:g} s of real time. A destination may be holding a "
    "call open, or a step may be retried without end."
)
NO_CONTROL = "This test server has no `{name}`. Install the same release as the client's."
