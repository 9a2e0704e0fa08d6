import uuid

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.core.net.downloads
import console.core.values.names
import console.core.values.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("clusters", "0003_engine_state"),
        ("core", "0002_default_tenant"),
        ("nodes", "0006_seat_existing_members"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="certificates",
            field=models.JSONField(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="node",
            name="certificates_of",
            field=models.CharField(default="", editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="node",
            name="certificates_read_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="rotated_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="rotation_asked_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="approved_blockers",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="blockers",
            field=models.JSONField(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="doubted_since",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.CreateModel(
            name="AddOn",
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
                ("preset", models.CharField(blank=True, max_length=32)),
                ("target_namespace", models.CharField(blank=True, max_length=63, verbose_name="namespace")),
                ("chart", models.CharField(blank=True, max_length=1000)),
                (
                    "repository",
                    models.CharField(blank=True, max_length=1000, validators=[console.core.net.downloads.validate_url]),
                ),
                ("chart_version", models.CharField(blank=True, max_length=100, verbose_name="version")),
                ("values", models.TextField(blank=True)),
                ("secret_values", console.core.values.secrets.SecretField(blank=True, default="", serialize=False)),
                ("manifest", models.TextField(blank=True)),
                (
                    "manifest_url",
                    models.CharField(
                        blank=True,
                        max_length=1000,
                        validators=[console.core.net.downloads.validate_url],
                        verbose_name="manifest URL",
                    ),
                ),
                ("trusted", models.BooleanField(default=False, editable=False)),
                ("was_started", models.BooleanField(default=False, editable=False)),
                ("installed_generation", models.PositiveBigIntegerField(default=0, editable=False)),
                ("workloads", models.JSONField(default=list, editable=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="clusters.cluster"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "verbose_name": "add-on",
                "ordering": ["name"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("cluster", "name"), name="addon_name")],
            },
        ),
        migrations.CreateModel(
            name="Snapshot",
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
                ("description", models.CharField(blank=True, max_length=500)),
                ("scheduled", models.BooleanField(default=False, editable=False)),
                ("taken_at", models.DateTimeField(editable=False, null=True, verbose_name="taken")),
                ("location", models.TextField(default="", editable=False)),
                ("size", models.PositiveBigIntegerField(default=0, editable=False)),
                (
                    "kubernetes_version",
                    models.CharField(default="", editable=False, max_length=32, verbose_name="Kubernetes version"),
                ),
                ("node_uids", models.JSONField(default=dict, editable=False)),
                ("counts", models.JSONField(default=dict, editable=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="clusters.cluster"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "ordering": ["-created_at"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("cluster", "name"), name="snapshot_name")],
            },
        ),
    ]
