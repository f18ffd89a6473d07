"""Runs `counterfoil probe` in the test's own process."""

import json

from click.testing import CliRunner

from app.cli.main import counterfoil


def probe(folder, definitions, adapter, sample, *flags, typed=None, **environment):
    (folder / "probed.yaml").write_text(definitions, encoding="utf-8")
    text = sample if isinstance(sample, str) else json.dumps(sample)
    (folder / "sample.json").write_text(text, encoding="utf-8")
    files = ["--config", str(folder / "probed.yaml"), "--input", str(folder / "sample.json")]
    return CliRunner().invoke(
        counterfoil,
        ["probe", adapter, *files, *flags],
        input=typed,
        env=environment,
        catch_exceptions=False,
    )


class Report:
    """The result of a probe with `--output json`."""

    def __init__(self, done):
        self.code, self.output, self.json = done.exit_code, done.output, json.loads(done.stdout)
        self.checks = {check["name"]: check for check in self.json["checks"]}
        self.effects = [(each["reference"], each["fate"]) for each in self.json["effects"]]

    def that(self, verdict):
        return {name: c["code"] for name, c in self.checks.items() if c["verdict"] == verdict}


def report_of(folder, definitions, adapter, sample, *flags, **environment):
    flags = ("--yes", "--output", "json", *flags)
    return Report(probe(folder, definitions, adapter, sample, *flags, **environment))


def without(definitions, *fields):
    """Return the YAML without the fields of these names and whatever is nested under them."""
    kept, depth = [], None
    for line in definitions.split("\n"):
        indent = len(line) - len(line.lstrip())
        if depth is None or indent <= depth:
            depth = indent if line.strip().startswith(tuple(f"{f}:" for f in fields)) else None
            kept += [line] * (depth is None)
    return "\n".join(kept)
