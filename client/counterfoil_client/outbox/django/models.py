"""The outbox's table as a model, so that Django creates it, and empties it between tests."""

from django.db import models  # type: ignore[import-untyped]


class Start(models.Model):  # type: ignore[misc]
    number = models.BigAutoField(primary_key=True)
    workflow = models.TextField()
    run_id = models.TextField(null=True)
    enqueued_at = models.FloatField()
    traceparent = models.TextField(null=True)
    refusal = models.TextField(null=True)
    request = models.TextField()

    class Meta:
        db_table = "counterfoil_outbox"
        default_permissions = ()
        indexes = [
            models.Index(
                fields=["number"],
                name="counterfoil_outbox_pending",
                condition=models.Q(refusal__isnull=True),
            )
        ]
