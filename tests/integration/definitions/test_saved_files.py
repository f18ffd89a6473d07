"""Definitions, input and secrets as people save them: the same result, or the cause by name."""

import json
import random
from contextlib import closing
from pathlib import Path

import pytest

import app.definitions
from app.adapters.settings import read_secret
from app.cli.files import text as text_files
from app.cli.files.json_inputs import BadInput, inputs_in
from app.definitions.source import DefinitionsError, parse
from tests.support.definitions import one_step
from tests.support.terminal import Terminal

SHIPPED = sorted(Path(app.definitions.__file__).parent.rglob("*.yaml"))


def content_of(saved):
    return parse(saved, Path("f")).content


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_recipe_saved_on_windows_is_the_same(file):
    text = file.read_text(encoding="utf-8")
    assert content_of(text.replace("\n", "\r\n").encode("utf-8-sig")) == content_of(text.encode())


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a:\n  b:\xa0c\n  d: e\n", "Line 2 has a no-break space"),
        ("a:\n  b:\xa0c\n", "f:2: a: This line has a no-break space"),
        ("a:\n\xa0\xa0b: c\n", "f:2: This line has a no-break space"),
        ("```yaml\na: b\n```\n", "Remove any lines of ```"),
    ],
)
def test_pasted_definitions_name_the_cause(text, said):
    with pytest.raises(DefinitionsError, match=said):
        content_of(text.encode())


def test_no_break_space_within_text_is_kept():
    text = "a: 5\xa0kg\nb: |\n  Total:\xa05\nc: '\xa0'\n"
    assert content_of(text.encode()) == {"a": "5\xa0kg", "b": "Total:\xa05\n", "c": "\xa0"}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('```json\n{"n": 1}\n```', "f:1: .*Remove the lines of ```"),
        ('{"n": 1}\n// done\n', "f:2: .*no comments"),
        ('{"n": 1,}', "(?i)f:1: .*comma"),
        ("{'n': 1}", "double quotes: "),
        ('{"n":\xa01}', "no-break space"),
        ('{"n": 1}\n\ufeff{"n": 2}', "f:2: .*byte order mark"),
    ],
)
def test_pasted_input_names_the_cause(text, said):
    with pytest.raises(BadInput, match=said):
        inputs_in(text.encode(), "f")


def test_list_of_records_is_one_run_only_if_the_schema_says_so(bench):
    (file := bench.folder / "orders.json").write_text(json.dumps([{"n": 1}, {"n": 2}]))
    with closing(Terminal(bench.define(one_step()))) as cli:
        refused = cli("start", "w", "--input", str(file))
        assert (refused.exit_code, "one object on each line" in refused.stderr) == (1, True)
        assert bench.get("/runs")["total"] == 0
        bench.define(one_step(workflow={"input": {"type": "array"}}))
        cli("start", "w", "--input", str(file), "--id", "r")
    assert bench.run()["input"] == [{"n": 1}, {"n": 2}]


@pytest.mark.parametrize("saved", [b"s3cret", b"s3cret\n", b"\xef\xbb\xbfs3cret \r\n\r\n"])
def test_secret_file(tmp_path, saved):
    (tmp_path / "secret").write_bytes(saved)
    assert read_secret("A", {"A_FILE": str(tmp_path / "secret")}) == "s3cret"


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
)
def test_text_is_read_as_it_was_written(encoding):
    chance = random.Random(encoding)
    words = ["café", "Müller", "5 €", "Ørsted", "naïve", "£", "“a”", "charset=cp1252", "x", "%$#@!"]
    words += [] if encoding == "cp1252" else ["Ж", "中文", "😀", "Ã©"]
    for _ in range(60):
        rows = [
            {"n": " ".join(chance.choices(words, k=2))} for _ in range(chance.choice((1, 2, 99)))
        ]
        saved = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows).encode(encoding)
        assert [row for _, row in inputs_in(saved, "f")] == rows


def test_file_in_two_encodings_is_refused():
    with pytest.raises(BadInput, match="f:2: This line seems to be in UTF-8"):
        inputs_in('"é"\n'.encode("cp1252") + '"é"\n'.encode(), "f")


def test_file_past_a_limit_is_refused(tmp_path):
    with pytest.raises(BadInput, match="more than 100,000 rows"):
        inputs_in(b"{}\n" * 100_001, "f")
    with (tmp_path / "large").open("wb+") as file:
        file.truncate(2**34)
        with pytest.raises(BadInput, match="128 MiB"):
            text_files.content_of(file, "f")
