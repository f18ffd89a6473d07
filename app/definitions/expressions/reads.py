"""Finds the fields that an expression reads, from its syntax tree."""

from collections.abc import Iterator

from jinja2 import nodes

from app.policy.privacy.sensitive_paths import Path


def path_of(node: nodes.Node) -> Path | None:
    """Return the path, without list indexes, if the expression only fetches a field."""
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        path, key = path_of(node.node), node.arg.value
        return (*path, key) if path and isinstance(key, str) else path
    return None


def paths_in(node: nodes.Node) -> Iterator[Path]:
    """Yield each path that is read. A key chosen at run time counts as its whole parent."""
    if path := path_of(node):
        yield path
    else:
        for child in node.iter_child_nodes():
            yield from paths_in(child)
