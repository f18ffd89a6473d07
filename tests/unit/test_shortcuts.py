"""An expression means the same whether or not it takes the short way round Jinja."""

import random

from app.definitions.expressions import templates
from app.definitions.expressions.templates import RenderError, compile_value, value_of

FIELDS = {"n": 422, "f": 1.5, "s": "ab", "none": None, "no": False, "list": [1, "ab"], "o": {}}
ATOMS = [
    *(f"input.{name}" for name in [*FIELDS, "missing", "missing.deeper", "s.x", "o.items"]),
    *("422", "1", "'a'", "'ab'", "none", "true", "[]", "[422, 'ab']", "input.list[0]", "input"),
]
JOINS = ["==", "!=", "<", "<=", ">", ">=", "in", "not in", "and", "or"]


def written(chance, depth):
    if not depth or chance.random() < 0.2:
        return chance.choice(ATOMS)
    return f"({written(chance, depth - 1)} {chance.choice(JOINS)} {written(chance, depth - 1)})"


def outcome(source):
    tree = compile_value(f"{{{{ {source} }}}}", ["input"])
    try:
        return repr(value_of(tree, {"input": FIELDS}))
    except RenderError as error:
        return f"error: {error}"


def test_shortcut_agrees_with_jinja(monkeypatch):
    chance = random.Random(1)
    sources = [written(chance, 2) for _ in range(400)]
    with monkeypatch.context() as patch:
        patch.delattr(templates, "function_of")
        quick = {source: outcome(source) for source in sources}
    monkeypatch.setattr(templates, "shortcut", lambda _: None)
    assert quick == {source: outcome(source) for source in sources}
    assert {"True", "False", "error: there is no field 'missing'"} <= {*quick.values()}
