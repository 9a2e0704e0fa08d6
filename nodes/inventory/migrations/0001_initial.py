import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.core.values.names
from nodes.inventory.settings import validate_tags


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("core", "0005_identity_providers"),
        ("nodes", "0009_condition_spans"),
    ]

    operations = [
        migrations.CreateModel(
            name="Location",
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
                ("tags", models.JSONField(blank=True, default=dict, validators=[validate_tags])),
                ("description", models.CharField(blank=True, max_length=500)),
                ("host_counts", models.JSONField(default=dict, editable=False)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="HostCluster",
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
                ("tags", models.JSONField(blank=True, default=dict, validators=[validate_tags])),
                ("description", models.CharField(blank=True, max_length=500)),
                ("host_counts", models.JSONField(default=dict, editable=False)),
                (
                    "fqdn",
                    models.CharField(
                        blank=True,
                        help_text="The name that its hosts share, if they have one. Moorage checks that it resolves.",
                        max_length=253,
                        verbose_name="address",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "location",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="inventory.location"
                    ),
                ),
            ],
            options={
                "verbose_name": "host cluster",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Host",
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
                ("tags", models.JSONField(blank=True, default=dict, validators=[validate_tags])),
                ("description", models.CharField(blank=True, max_length=500)),
                (
                    "fqdn",
                    models.CharField(help_text="An IP address or a name.", max_length=253, verbose_name="address"),
                ),
                (
                    "ssh_port",
                    models.IntegerField(
                        default=22,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                        verbose_name="SSH port",
                    ),
                ),
                (
                    "ssh_user",
                    models.CharField(
                        default="root",
                        help_text="root, or a user who may use sudo with no password.",
                        max_length=64,
                        verbose_name="SSH user",
                    ),
                ),
                (
                    "host_key_fingerprint",
                    models.CharField(
                        blank=True,
                        help_text="By default it is pinned at first contact. Give it to check that, or to accept a new key.",
                        max_length=400,
                    ),
                ),
                (
                    "internal_address",
                    models.CharField(
                        blank=True,
                        help_text="Where other nodes reach it. By default, where SSH arrives.",
                        max_length=64,
                    ),
                ),
                (
                    "port",
                    models.IntegerField(
                        blank=True,
                        help_text="Of its management agent, if it has one.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                        verbose_name="agent port",
                    ),
                ),
                (
                    "authorizer_port",
                    models.IntegerField(
                        blank=True,
                        help_text="Where that agent takes sign-ins.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(65535),
                        ],
                    ),
                ),
                (
                    "certificate",
                    models.TextField(
                        blank=True,
                        help_text="In PEM: the one that the agent port must show, or its authority's.",
                        max_length=20000,
                    ),
                ),
                ("trusted", models.BooleanField(default=False, editable=False)),
                ("host_key", models.TextField(default="", editable=False)),
                ("facts", models.JSONField(default=dict, editable=False)),
                ("marked_uid", models.CharField(default="", editable=False, max_length=64)),
                ("marked_name", models.CharField(default="", editable=False, max_length=200)),
                ("claim", models.UUIDField(editable=False, null=True, unique=True)),
                ("is_abandoned", models.BooleanField(default=False, editable=False)),
                (
                    "credential",
                    models.ForeignKey(
                        blank=True,
                        help_text="A host is lent only once Moorage can sign in to it.",
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="hosts",
                        to="nodes.cloudcredential",
                        verbose_name="SSH key",
                    ),
                ),
                (
                    "node",
                    models.OneToOneField(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="lent_host",
                        to="nodes.node",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "host_cluster",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="hosts",
                        to="inventory.hostcluster",
                    ),
                ),
                (
                    "location",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="inventory.location"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Group",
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
                ("tags", models.JSONField(blank=True, default=dict, validators=[validate_tags])),
                ("description", models.CharField(blank=True, max_length=500)),
                (
                    "managed_by",
                    models.CharField(
                        blank=True,
                        help_text="The tool that keeps this group, such as terraform. Until you clear this, only that can change it.",
                        max_length=253,
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "location",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="%(class)ss", to="inventory.location"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AddConstraint(
            model_name="location",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="inventory_location_name"),
        ),
        migrations.AddConstraint(
            model_name="hostcluster",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="inventory_hostcluster_name"),
        ),
        migrations.AddConstraint(
            model_name="host",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="inventory_host_name"),
        ),
        migrations.AddConstraint(
            model_name="host",
            constraint=models.UniqueConstraint(fields=("tenant", "fqdn", "ssh_port"), name="inventory_host_address"),
        ),
        migrations.AddConstraint(
            model_name="host",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("node", None), models.Q(("claim__isnull", False), ("node", models.F("claim"))), _connector="OR"
                ),
                name="inventory_host_claim",
            ),
        ),
        migrations.AddConstraint(
            model_name="group",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="inventory_group_name"),
        ),
    ]
