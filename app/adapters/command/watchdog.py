"""A program that leads a command's process group, and kills the group if the worker cannot.

That happens if the worker dies, which closes this program's input, or is frozen at the deadline. A
lookup's empty answer can be trusted only if no earlier command is still running.
"""

import os
import select
import signal
import sys
import time

if __name__ == "__main__":
    try:
        # These signals are sent to the whole group, but are meant for the command.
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
