"""The entry point of the `counterfoil` command."""

import sys
from pathlib import Path


def main() -> None:
    # `app` and `scheduler` are common names: a user's own must not stand in for ours.
    sys.path.insert(0, str(Path(__file__).parent))
    from app.cli.main import counterfoil

    counterfoil(prog_name="counterfoil")


if __name__ == "__main__":
    main()
