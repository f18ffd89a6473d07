"""Names the app. Its label would otherwise be `django`."""

from django.apps import AppConfig  # type: ignore[import-untyped]


class OutboxConfig(AppConfig):  # type: ignore[misc]
    name = "counterfoil_client.outbox.django"
    label = "counterfoil_outbox"
    verbose_name = "Counterfoil outbox"
