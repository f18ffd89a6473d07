"""Random input schemas, each with a way to make values that it allows."""

from app import values

TEXTS = ["", " ", "a", "007", "true", '"q"', "two\r\nlines", "null", "é😀", "x" * 90]
NUMBERS = ["0", "-1", "19.90", "1.0", "9007199254740993", "0.1000000000000000000001", "1e-7"]
NAMES = ["a", "b", "post_code", "a.b", "__proto__", "1", "items", ""]
FORMATS = {
    "date": ["2028-02-29", "0001-01-01"],
    "time": ["14:05:00Z", "14:05:09-08:00", "14:05:00.5Z", "23:59:60Z"],
    "date-time": ["2030-01-31T14:05:00Z", "2030-01-31T00:00:07+01:00", "2030-01-31t14:05:00z"],
    "email": ["a@example.com"],
}
TREE = {
    "type": "object",
    "required": ["n"],
    "properties": {
        "n": {"type": "integer"},
        "next": {"anyOf": [{"$ref": "#/$defs/tree"}, {"type": "null"}]},
        "all": {"type": "array", "items": {"$ref": "#/$defs/tree"}},
    },
}


def schema_and_maker(chance):
    """Return a schema, and a function that returns a value that the schema allows."""
    pick, defined = chance.choice, {"tree": TREE}

    def one_of(schema, choices):
        return schema, lambda: pick(choices)

    def tree(depth=2):
        more = [{"next": None}, {"all": []}, {}]
        if depth:
            more += [{"next": tree(depth - 1)}, {"all": [tree(depth - 1)]}]
        return {**pick(more), "n": depth}

    def leaf():
        numbers, name = [*map(values.parse, NUMBERS)], pick([*FORMATS])
        mixed = chance.sample([1, "1", "", None, True, [1], {"a": 1}, *"uvwxyz"], pick((1, 3, 9)))
        ticks = {"type": "array", "uniqueItems": True, "items": {"enum": ["a", 2]}}
        return pick(
            [
                one_of({"type": "string"}, TEXTS),
                one_of({"type": "number"}, numbers),
                one_of({"type": "boolean"}, [True, False]),
                one_of({"type": "string", "format": name}, FORMATS[name]),
                one_of({"enum": mixed}, mixed),
                one_of({"type": ["string", "number", "null"]}, [*TEXTS, *numbers, None]),
                one_of(pick([{}, {"minLength": 0}]), [*TEXTS, *numbers, None, [], {}, {"a": [1]}]),
                one_of(ticks, [[], [2, "a"], ["a"]]),
                ({"$ref": "#/$defs/tree"}, tree),
            ]
        )

    def an_object(depth):
        members = {name: part(depth) for name in chance.sample(NAMES, pick((1, 2, 3)))}
        required = [name for name in members if chance.random() < 0.5]
        schema = {"type": "object", "properties": {n: each[0] for n, each in members.items()}}
        other, make_other = part(depth)
        schema |= pick([{}, {"additionalProperties": other}])

        def make():
            made = [(n, m()) for n, (_, m) in members.items() if n in required or pick((0, 1))]
            made += pick([[], [], [("other", make_other())]])
            return dict(chance.sample(made, len(made)))

        rules = {"required": required}
        return pick([schema | rules, {"allOf": [rules, schema]}]), make

    def part(depth):
        kind = pick(("leaf", "object", "list", "tuple", "ref", "either", "null", "default"))
        if not depth or kind == "leaf":
            return leaf()
        if kind == "object":
            return an_object(depth - 1)
        (one, make), (two, make_two) = part(depth - 1), part(depth - 1)
        if kind == "list":
            return {"type": "array", "items": one}, lambda: [make() for _ in range(pick((0, 1, 3)))]
        if kind == "tuple":
            return {"prefixItems": [one, two]}, lambda: [make(), make_two(), 1][: pick((1, 2, 3))]
        if kind == "ref":
            defined[name := f"d{len(defined)}"] = one
            return {"$ref": f"#/$defs/{name}"}, make
        if kind == "either":
            return {"anyOf": [one, two]}, lambda: pick((make, make_two))()
        if kind == "null":
            return {"anyOf": [{"type": "null"}, one]}, lambda: pick((None, make()))
        return {**one, "default": make()}, make

    schema, make = an_object(3)
    return {**schema, "$defs": defined}, make
