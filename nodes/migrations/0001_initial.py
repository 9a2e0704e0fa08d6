import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.core.values.names
import console.core.values.secrets


class Migration(migrations.Migration):
    initial = True

    dependencies = [("clusters", "0001_initial"), ("core", "0001_initial")]

    operations = [
        migrations.CreateModel(
            name="NodeDriver",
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
                ("display_name", models.CharField(blank=True, max_length=200)),
                ("description", models.CharField(blank=True, max_length=500)),
                ("builtin", models.BooleanField(default=False, editable=False, verbose_name="built in")),
                (
                    "active",
                    models.BooleanField(
                        default=True, help_text="An inactive driver makes no machines, but still removes them."
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("name",), name="nodedriver_name")],
            },
        ),
        migrations.CreateModel(
            name="NodeTemplate",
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
                ("display_name", models.CharField(blank=True, max_length=200)),
                ("description", models.CharField(blank=True, max_length=500)),
                ("config", models.JSONField(blank=True, default=dict, verbose_name="driver settings")),
                ("superuser_only", models.BooleanField(default=False, editable=False)),
                (
                    "driver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="templates", to="nodes.nodedriver"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={"ordering": ["name"], "abstract": False},
        ),
        migrations.CreateModel(
            name="NodePool",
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
                ("display_name", models.CharField(blank=True, max_length=200)),
                (
                    "etcd",
                    models.BooleanField(
                        default=False, help_text="Stores the cluster's state. Use 1, 3 or 5.", verbose_name="etcd"
                    ),
                ),
                (
                    "control_plane",
                    models.BooleanField(default=False, help_text="Runs the API server, controllers and scheduler."),
                ),
                (
                    "worker",
                    models.BooleanField(
                        default=False, help_text="Runs your pods. This is the role when none is chosen."
                    ),
                ),
                (
                    "hostname_prefix",
                    models.CharField(
                        blank=True,
                        help_text="web gives web1, web2; web007 gives web007, web008. By default, NAME-.",
                        max_length=253,
                    ),
                ),
                (
                    "quantity",
                    models.IntegerField(
                        default=1,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(1000),
                        ],
                    ),
                ),
                ("ready_count", models.PositiveIntegerField(default=0, editable=False)),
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
                (
                    "template",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="pools", to="nodes.nodetemplate"
                    ),
                ),
            ],
            options={"ordering": ["name"], "abstract": False},
        ),
        migrations.CreateModel(
            name="Node",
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
                ("display_name", models.CharField(blank=True, max_length=200)),
                (
                    "etcd",
                    models.BooleanField(
                        default=False, help_text="Stores the cluster's state. Use 1, 3 or 5.", verbose_name="etcd"
                    ),
                ),
                (
                    "control_plane",
                    models.BooleanField(default=False, help_text="Runs the API server, controllers and scheduler."),
                ),
                (
                    "worker",
                    models.BooleanField(
                        default=False, help_text="Runs your pods. This is the role when none is chosen."
                    ),
                ),
                ("description", models.CharField(blank=True, max_length=500)),
                ("requested_hostname", models.CharField(blank=True, max_length=253)),
                ("imported", models.BooleanField(default=False, editable=False)),
                ("template_snapshot", models.JSONField(editable=False, null=True)),
                (
                    "driver_state",
                    console.core.values.secrets.SecretField(blank=True, default="", editable=False, serialize=False),
                ),
                (
                    "ssh_key",
                    console.core.values.secrets.SecretField(blank=True, default="", editable=False, serialize=False),
                ),
                ("ssh_user", models.CharField(default="", editable=False, max_length=64)),
                ("ssh_port", models.PositiveIntegerField(default=22, editable=False)),
                ("host_key", models.TextField(default="", editable=False)),
                ("address", models.CharField(default="", editable=False, max_length=253)),
                ("internal_address", models.CharField(default="", editable=False, max_length=253)),
                ("power", models.CharField(default="", editable=False, max_length=16)),
                ("power_request", models.CharField(default="", editable=False, max_length=16)),
                ("facts", models.JSONField(editable=False, null=True)),
                ("pod_cidr", models.CharField(default="", editable=False, max_length=64)),
                ("applied", models.JSONField(default=dict, editable=False)),
                ("has_been_ready", models.BooleanField(default=False, editable=False)),
                ("internal_spec", models.JSONField(default=dict, editable=False)),
                ("internal_status", models.JSONField(default=dict, editable=False)),
                ("node_labels", models.JSONField(default=dict, editable=False)),
                ("node_annotations", models.JSONField(default=dict, editable=False)),
                ("requested", models.JSONField(default=dict, editable=False)),
                ("limits", models.JSONField(default=dict, editable=False)),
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
                (
                    "pool",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="nodes",
                        to="nodes.nodepool",
                    ),
                ),
                (
                    "template",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="nodes",
                        to="nodes.nodetemplate",
                    ),
                ),
            ],
            options={"ordering": ["name"], "abstract": False},
        ),
        migrations.AddConstraint(
            model_name="nodetemplate",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="nodetemplate_name"),
        ),
        migrations.AddConstraint(
            model_name="nodepool", constraint=models.UniqueConstraint(fields=("cluster", "name"), name="nodepool_name")
        ),
        migrations.AddConstraint(
            model_name="nodepool",
            constraint=models.CheckConstraint(condition=models.Q(("quantity__gte", 0)), name="nodepool_quantity"),
        ),
        migrations.AddConstraint(
            model_name="node", constraint=models.UniqueConstraint(fields=("cluster", "name"), name="node_name")
        ),
    ]
