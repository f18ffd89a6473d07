"""Which fields an expression reads, as far as its text tells."""

from collections.abc import Iterator

from jinja2 import nodes

from app.policy.privacy.sensitive_paths import Path


def path_of(node: nodes.Node) -> Path | None:
    """For an expression that only fetches a field. An index into a list is left out."""
    if isinstance(node, nodes.Name):
        return (node.name,)
    if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const):
        path, key = path_of(node.node), node.arg.value
        return (*path, key) if path and isinstance(key, str) else path
    return None


def paths_in(node: nodes.Node) -> Iterator[Path]:
    """A field that is chosen as it runs counts as all that it is chosen from."""
    if path := path_of(node):
        yield path
    else:
        for child in node.iter_child_nodes():
            yield from paths_in(child)
