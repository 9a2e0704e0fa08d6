import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import console.core.values.names
import console.core.values.secrets


class Migration(migrations.Migration):
    initial = True

    dependencies = [("core", "0001_initial"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            name="Cluster",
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
                ("provider_name", models.CharField(blank=True, max_length=32, verbose_name="provider")),
                ("description", models.CharField(blank=True, max_length=500)),
                ("kubernetes_version", models.CharField(blank=True, max_length=32, verbose_name="Kubernetes version")),
                ("rke_config", models.JSONField(blank=True, null=True, verbose_name="cluster settings")),
                ("kubeconfig", console.core.values.secrets.SecretField(blank=True, default="", serialize=False)),
                ("kube_context", models.CharField(blank=True, max_length=500, verbose_name="context")),
                ("superuser_only", models.BooleanField(default=False, editable=False)),
                ("build_started", models.BooleanField(default=False, editable=False)),
                (
                    "provider_secrets",
                    console.core.values.secrets.SecretField(blank=True, default="", editable=False, serialize=False),
                ),
                ("add_ons_digest", models.CharField(default="", editable=False, max_length=64)),
                ("steps", models.JSONField(default=list, editable=False)),
                (
                    "stored_connection",
                    console.core.values.secrets.SecretField(blank=True, default="", editable=False, serialize=False),
                ),
                ("connection_digest", models.CharField(default="", editable=False, max_length=64)),
                ("api_endpoint", models.TextField(default="", editable=False, verbose_name="API endpoint")),
                ("ca_cert", models.TextField(default="", editable=False, verbose_name="CA certificate")),
                ("running_version", models.CharField(default="", editable=False, max_length=100)),
                ("component_statuses", models.JSONField(default=list, editable=False)),
                ("capacity", models.JSONField(default=dict, editable=False)),
                ("allocatable", models.JSONField(default=dict, editable=False)),
                ("requested", models.JSONField(default=dict, editable=False)),
                ("limits", models.JSONField(default=dict, editable=False)),
                ("node_count", models.PositiveIntegerField(default=0, editable=False)),
                ("ready_node_count", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={"ordering": ["name"], "abstract": False},
        ),
        migrations.CreateModel(
            name="AccessGrant",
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
                ("last_issued_at", models.DateTimeField(editable=False, null=True, verbose_name="last download")),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "user",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "cluster",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="clusters.cluster"
                    ),
                ),
            ],
            options={"ordering": ["name"], "abstract": False},
        ),
        migrations.AddConstraint(
            model_name="cluster", constraint=models.UniqueConstraint(fields=("tenant", "name"), name="cluster_name")
        ),
        migrations.AddConstraint(
            model_name="accessgrant",
            constraint=models.UniqueConstraint(fields=("cluster", "name"), name="accessgrant_name"),
        ),
    ]
