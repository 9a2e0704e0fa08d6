import uuid

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0005_identity_providers"),
    ]

    operations = [
        migrations.CreateModel(
            name="ControlPlane",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False)),
                ("name", models.CharField(max_length=63)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="joined")),
                ("process", models.CharField(max_length=16)),
                ("fqdn", models.CharField(max_length=253, verbose_name="host")),
                ("port", models.PositiveIntegerField(null=True)),
                ("pid", models.PositiveIntegerField(verbose_name="process ID")),
                ("location", models.CharField(blank=True, max_length=253)),
                ("version", models.CharField(max_length=64)),
                ("key_digest", models.CharField(max_length=64)),
            ],
            options={
                "ordering": ["process", "id"],
            },
        ),
        migrations.AlterField(
            model_name="event",
            name="created_at",
            field=models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name="time"),
        ),
    ]
