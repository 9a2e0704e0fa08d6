import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.core.values.names
import console.core.values.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0002_console_key"),
        ("core", "0002_default_tenant"),
        ("nodes", "0004_built_in_drivers"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="etcd_seed",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="standing",
            field=models.CharField(default="", editable=False, max_length=16),
        ),
        migrations.CreateModel(
            name="EtcdCluster",
            fields=[
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=253)),
                (
                    "labels",
                    models.JSONField(blank=True, default=dict, validators=[console.core.values.names.validate_labels]),
                ),
                (
                    "annotations",
                    models.JSONField(
                        blank=True, default=dict, validators=[console.core.values.names.validate_annotations]
                    ),
                ),
                ("generation", models.PositiveBigIntegerField(default=1, editable=False)),
                ("resource_version", models.PositiveBigIntegerField(default=1, editable=False)),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False, verbose_name="created"),
                ),
                ("deleted_at", models.DateTimeField(editable=False, null=True)),
                ("conditions", models.JSONField(default=list, editable=False)),
                ("phase", models.CharField(default="", editable=False, max_length=32)),
                ("revision", models.PositiveBigIntegerField(default=1, editable=False)),
                ("due_at", models.DateTimeField(db_index=True, editable=False, null=True)),
                ("sent_at", models.DateTimeField(editable=False, null=True)),
                ("lease", models.UUIDField(editable=False, null=True)),
                ("lease_until", models.DateTimeField(db_index=True, editable=False, null=True)),
                ("attempts", models.PositiveIntegerField(default=0, editable=False)),
                ("halted", models.BooleanField(default=False, editable=False)),
                ("observed_generation", models.PositiveBigIntegerField(default=0, editable=False)),
                (
                    "ca_certificate",
                    models.TextField(
                        blank=True,
                        help_text="In PEM. Without one, Moorage makes its own.",
                        verbose_name="CA certificate",
                    ),
                ),
                (
                    "ca_key",
                    console.core.values.secrets.SecretField(
                        blank=True, default="", serialize=False, verbose_name="CA key"
                    ),
                ),
                ("members", models.JSONField(default=list, editable=False)),
                ("has_strays", models.BooleanField(default=False, editable=False)),
                ("checked_at", models.DateTimeField(editable=False, null=True, verbose_name="last checked")),
                (
                    "cluster",
                    models.OneToOneField(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="etcd",
                        to="clusters.cluster",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "verbose_name": "etcd cluster",
                "ordering": ["name"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("tenant", "name"), name="etcdcluster_name")],
            },
        ),
    ]
