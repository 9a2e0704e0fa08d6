import uuid

import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

import console.core.values.names


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("clusters", "0002_console_key"),
        ("core", "0002_default_tenant"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Namespace",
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
                ("phase_since", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("locked", models.BooleanField(default=False, editable=False)),
                ("cluster_name", models.CharField(max_length=253, verbose_name="cluster")),
                ("namespace", models.CharField(help_text="Its name in the cluster.", max_length=253)),
                ("hard", models.JSONField(blank=True, default=dict, verbose_name="quota")),
                (
                    "pod_security",
                    models.CharField(
                        choices=[
                            ("restricted", "Restricted: no root, no capabilities"),
                            ("baseline", "Baseline: no way into the host"),
                            ("privileged", "Privileged: anything, root on the nodes included"),
                        ],
                        default="baseline",
                        max_length=16,
                    ),
                ),
                (
                    "adopt",
                    models.BooleanField(
                        default=False,
                        help_text="Members get all that is in it, and its service accounts' rights. Deleting only releases it.",
                        verbose_name="adopt it if it exists",
                    ),
                ),
                ("claim", models.UUIDField(default=uuid.uuid4, editable=False)),
                ("is_claimed", models.BooleanField(default=False, editable=False)),
                ("real_uid", models.CharField(default="", editable=False, max_length=64)),
                ("adopted", models.BooleanField(default=False, editable=False)),
                ("labels_before", models.JSONField(default=dict, editable=False)),
                ("detached", models.BooleanField(default=False, editable=False)),
                ("fingerprints", models.JSONField(default=dict, editable=False)),
                ("used", models.JSONField(default=dict, editable=False)),
                (
                    "bound_members",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253), blank=True, default=list, editable=False, size=None
                    ),
                ),
                ("bound_grants", models.JSONField(default=list, editable=False)),
                (
                    "former_members",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253), blank=True, default=list, editable=False, size=None
                    ),
                ),
                ("renewal", models.JSONField(editable=False, null=True)),
                ("pull_epoch", models.PositiveIntegerField(default=0, editable=False)),
                (
                    "cluster",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="namespaces",
                        to="clusters.cluster",
                    ),
                ),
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
            name="Project",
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
                ("phase_since", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("locked", models.BooleanField(default=False, editable=False)),
                ("display_name", models.CharField(blank=True, max_length=200)),
                (
                    "members",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253), blank=True, default=list, size=None
                    ),
                ),
                (
                    "viewers",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253), blank=True, default=list, size=None
                    ),
                ),
                ("clusters", models.JSONField(blank=True, default=dict, verbose_name="limits")),
                (
                    "network_isolation",
                    models.BooleanField(
                        default=False,
                        help_text="Their pods take traffic only from this project's pods.",
                        verbose_name="isolate its namespaces",
                    ),
                ),
                (
                    "lineage",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.UUIDField(), default=list, editable=False, size=None
                    ),
                ),
                ("allocated", models.JSONField(default=dict, editable=False)),
                ("consumed", models.JSONField(default=dict, editable=False)),
                (
                    "parent_project",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="children",
                        to="tenancy.project",
                        verbose_name="parent",
                    ),
                ),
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
            name="NsEmigration",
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
                ("phase_since", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("source_name", models.CharField(max_length=253, verbose_name="namespace")),
                ("destination_name", models.CharField(max_length=253, verbose_name="destination")),
                ("cluster_name", models.CharField(editable=False, max_length=253, verbose_name="cluster")),
                ("real_name", models.CharField(editable=False, max_length=253)),
                ("hard", models.JSONField(default=dict, editable=False, verbose_name="quota")),
                ("stage", models.CharField(default="Pending", editable=False, max_length=32)),
                ("failure", models.TextField(default="", editable=False)),
                ("failed_stage", models.CharField(default="", editable=False, max_length=32)),
                (
                    "arrival",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tenancy.namespace",
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="tenancy.namespace",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "destination",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="arrivals",
                        to="tenancy.project",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="tenancy.project"
                    ),
                ),
            ],
            options={
                "verbose_name": "emigration",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="NamespaceGrant",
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
                ("key", models.UUIDField(default=uuid.uuid4, editable=False)),
                (
                    "has_service_account",
                    models.BooleanField(default=False, editable=False, verbose_name="service account"),
                ),
                ("last_issued_at", models.DateTimeField(editable=False, null=True, verbose_name="last download")),
                ("expires_at", models.DateTimeField(editable=False, null=True, verbose_name="last to expire")),
                (
                    "namespace",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="grants",
                        to="tenancy.namespace",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "user",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="tenancy.project"
                    ),
                ),
            ],
            options={
                "verbose_name": "kubeconfig",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="namespace",
            name="project",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="tenancy.project"
            ),
        ),
        migrations.CreateModel(
            name="ImageNamespace",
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
                ("phase_since", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("locked", models.BooleanField(default=False, editable=False)),
                ("display_name", models.CharField(blank=True, max_length=200)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="tenancy.project"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ChartGroup",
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
                ("phase_since", models.DateTimeField(default=django.utils.timezone.now, editable=False)),
                ("locked", models.BooleanField(default=False, editable=False)),
                ("display_name", models.CharField(blank=True, max_length=200)),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="%(class)ss", to="tenancy.project"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ConfigMap",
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
                ("data", models.JSONField(blank=True, default=dict)),
                ("binary_data", models.JSONField(blank=True, default=dict, help_text="Values in base64.")),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("tenant", "name"), name="configmap_name")],
            },
        ),
        migrations.CreateModel(
            name="Platform",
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
                (
                    "administrators",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253),
                        blank=True,
                        default=list,
                        help_text="They manage the tenant's users, clusters and projects.",
                        size=None,
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "ordering": ["name"],
                "abstract": False,
                "constraints": [models.UniqueConstraint(fields=("tenant",), name="one_platform")],
            },
        ),
        migrations.AddIndex(
            model_name="project",
            index=django.contrib.postgres.indexes.GinIndex(fields=["lineage"], name="project_lineage"),
        ),
        migrations.AddIndex(
            model_name="project",
            index=django.contrib.postgres.indexes.GinIndex(fields=["members"], name="project_members"),
        ),
        migrations.AddIndex(
            model_name="project",
            index=django.contrib.postgres.indexes.GinIndex(fields=["viewers"], name="project_viewers"),
        ),
        migrations.AddConstraint(
            model_name="project",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="project_name"),
        ),
        migrations.AddConstraint(
            model_name="nsemigration",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="nsemigration_name"),
        ),
        migrations.AddConstraint(
            model_name="nsemigration",
            constraint=models.UniqueConstraint(
                condition=models.Q(("stage__in", ("Finished", "Failed")), _negated=True),
                fields=("source",),
                name="one_move_at_a_time",
            ),
        ),
        migrations.AddConstraint(
            model_name="namespacegrant",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="namespacegrant_name"),
        ),
        migrations.AddConstraint(
            model_name="namespacegrant",
            constraint=models.UniqueConstraint(models.F("namespace"), models.F("user"), name="one_grant"),
        ),
        migrations.AddConstraint(
            model_name="namespace",
            constraint=models.UniqueConstraint(fields=("project", "name"), name="namespace_name"),
        ),
        migrations.AddConstraint(
            model_name="namespace",
            constraint=models.UniqueConstraint(
                condition=models.Q(("detached", False)), fields=("cluster", "namespace"), name="one_owner"
            ),
        ),
        migrations.AddConstraint(
            model_name="imagenamespace",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="imagenamespace_name"),
        ),
        migrations.AddConstraint(
            model_name="chartgroup",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="chartgroup_name"),
        ),
    ]
