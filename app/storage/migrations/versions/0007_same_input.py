"""A step whose input is its run's does not repeat the digest, in its row or its event.

Older rows stay as they are. This only keeps earlier releases from the newer ones.
"""

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    pass
