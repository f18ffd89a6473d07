"""Creates the outbox's table."""

from django.db import migrations, models  # type: ignore[import-untyped]


class Migration(migrations.Migration):  # type: ignore[misc]
    initial = True
    operations = [
        migrations.CreateModel(
            name="Start",
            fields=[
                ("number", models.BigAutoField(primary_key=True, serialize=False)),
                ("workflow", models.TextField()),
                ("run_id", models.TextField(null=True)),
                ("enqueued_at", models.FloatField()),
                ("traceparent", models.TextField(null=True)),
                ("refusal", models.TextField(null=True)),
                ("request", models.TextField()),
            ],
            options={
                "db_table": "counterfoil_outbox",
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        fields=["number"],
                        name="counterfoil_outbox_pending",
                        condition=models.Q(refusal__isnull=True),
                    )
                ],
            },
        )
    ]
