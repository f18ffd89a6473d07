"""The table of adapter types that a definitions file may use.

`app.adapters.registry` has the matching table of how each type is rendered, masked and sent.
"""

from app.definitions.adapters import command, external, http, record, smtp

ADAPTER_TYPES = {
    each.model.type_name: each
    for each in (http.TYPE, smtp.TYPE, command.TYPE, external.TYPE, record.TYPE)
}
QUERY_TYPES = {name: each.query for name, each in ADAPTER_TYPES.items() if each.query}
