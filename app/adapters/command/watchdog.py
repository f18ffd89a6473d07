"""A program that leads a command's process group, and ends the group if the worker cannot.

That is when the worker dies, which closes our input, or is frozen at the deadline. An absence can
only be trusted if no earlier command is still at work.
"""

import os
import select
import signal
import sys
import time

if __name__ == "__main__":
    try:
        # These come to the whole group, and are meant for the command.
        for number in (
            signal.SIGHUP,
            signal.SIGINT,
            signal.SIGTERM,
            signal.SIGTTIN,
            signal.SIGTTOU,
        ):
            signal.signal(number, signal.SIG_IGN)
        os.write(1, b"ready")
        select.select([0], [], [], max(0.0, float(sys.argv[1]) - time.time()))
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
