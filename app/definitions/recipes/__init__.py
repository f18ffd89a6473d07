"""Definitions files for well-known services. The first line of each says what it does."""

from importlib.resources import files


def texts() -> dict[str, str]:
    found = (file for file in files(__name__).iterdir() if file.name.endswith(".yaml"))
    return {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8")
        for file in sorted(found, key=lambda file: file.name)
    }


def summary(text: str) -> str:
    return text.partition("\n")[0].removeprefix("# ")


def preface(text: str) -> list[str]:
    """Return the recipe's setup notes: its opening comment, up to the first empty line."""
    return [line[2:] for line in text.partition("\n#\n")[0].split("\n")[1:]]
