"""Stop repeating the input's digest in a step's row and event when it is the run's input.

Older rows stay as they are. This revision only stops earlier releases from opening newer rows.
"""

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pass
