import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.core.net.downloads
import console.core.values.names
import console.core.values.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_default_tenant"),
        ("nodes", "0002_local_driver"),
    ]

    operations = [
        migrations.AddField(
            model_name="node",
            name="bastion_host_key",
            field=models.TextField(default="", editable=False),
        ),
        migrations.AddField(
            model_name="node",
            name="command",
            field=models.TextField(blank=True, default="", verbose_name="scheduling"),
        ),
        migrations.AddField(
            model_name="node",
            name="command_options",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="custom_config",
            field=models.JSONField(blank=True, null=True, verbose_name="host settings"),
        ),
        migrations.AddField(
            model_name="node",
            name="desired_annotations",
            field=models.JSONField(
                blank=True,
                default=dict,
                validators=[console.core.values.names.validate_annotations],
                verbose_name="node annotations",
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="desired_labels",
            field=models.JSONField(
                blank=True,
                default=dict,
                validators=[console.core.values.names.validate_labels],
                verbose_name="node labels",
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="desired_taints",
            field=models.JSONField(blank=True, default=list, verbose_name="node taints"),
        ),
        migrations.AddField(
            model_name="node",
            name="drain",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="node",
            name="first_taints",
            field=models.JSONField(default=list, editable=False),
        ),
        migrations.AddField(
            model_name="node",
            name="host_claimed",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="node",
            name="host_secrets",
            field=console.core.values.secrets.SecretField(
                blank=True, default="", serialize=False, verbose_name="SSH key"
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="node_drain_input",
            field=models.JSONField(blank=True, null=True, verbose_name="drain options"),
        ),
        migrations.AddField(
            model_name="node",
            name="owned_keys",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="node",
            name="runtime_info",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="node",
            name="snapshot_secrets",
            field=console.core.values.secrets.SecretField(blank=True, default="", editable=False, serialize=False),
        ),
        migrations.AddField(
            model_name="node",
            name="trusted",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="nodedriver",
            name="checksum",
            field=models.CharField(
                blank=True,
                help_text="Of the download: SHA-256, SHA-512, SHA-1 or MD5. Empty skips the check.",
                max_length=400,
            ),
        ),
        migrations.AddField(
            model_name="nodedriver",
            name="download_url",
            field=models.CharField(
                blank=True,
                help_text="A docker-machine-driver-* program for Linux: bare, or in a tar or a zip.",
                max_length=2000,
                validators=[console.core.net.downloads.validate_url],
                verbose_name="download URL",
            ),
        ),
        migrations.AddField(
            model_name="nodedriver",
            name="external_id",
            field=models.CharField(
                blank=True,
                help_text="Your own reference, which search finds.",
                max_length=253,
                verbose_name="external ID",
            ),
        ),
        migrations.AddField(
            model_name="nodedriver",
            name="installed",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="nodedriver",
            name="ui_url",
            field=models.CharField(
                blank=True,
                help_text="A page about the driver. Moorage links to it, and loads nothing from it.",
                max_length=2000,
                validators=[console.core.net.downloads.validate_url],
                verbose_name="link",
            ),
        ),
        migrations.AddField(
            model_name="nodedriver",
            name="whitelist_domains",
            field=models.JSONField(blank=True, default=list, verbose_name="allowed domains"),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="approved_digest",
            field=models.CharField(default="", editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="delete_not_ready_after",
            field=models.IntegerField(
                default=0,
                help_text="Replace a node that is not ready for this long. 0 never does.",
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(604800),
                ],
                verbose_name="repair after (seconds)",
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="empty_since",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="failed_rounds",
            field=models.PositiveIntegerField(default=0, editable=False),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="max_quantity",
            field=models.IntegerField(
                blank=True,
                help_text="Giving one turns autoscaling on.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(1000),
                ],
                verbose_name="maximum",
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="max_surge",
            field=models.IntegerField(
                default=1,
                help_text="How many extra machines it may have while it replaces nodes.",
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(100)],
                verbose_name="surge",
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="max_unhealthy_percent",
            field=models.IntegerField(
                default=40,
                help_text="Of the pool's nodes, or of the cluster's. One node is always allowed.",
                validators=[django.core.validators.MinValueValidator(0), django.core.validators.MaxValueValidator(100)],
                verbose_name="stop repairing above (%)",
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="min_quantity",
            field=models.IntegerField(
                blank=True,
                help_text="By default, 0.",
                null=True,
                validators=[
                    django.core.validators.MinValueValidator(0),
                    django.core.validators.MaxValueValidator(1000),
                ],
                verbose_name="minimum",
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="node_annotations",
            field=models.JSONField(
                blank=True, default=dict, validators=[console.core.values.names.validate_annotations]
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="node_drain_input",
            field=models.JSONField(blank=True, null=True, verbose_name="drain options"),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="node_labels",
            field=models.JSONField(blank=True, default=dict, validators=[console.core.values.names.validate_labels]),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="node_shape",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="node_taints",
            field=models.JSONField(blank=True, default=list),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="outdated_nodes",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="retried_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="scale_down_after",
            field=models.IntegerField(
                default=600,
                validators=[
                    django.core.validators.MinValueValidator(1),
                    django.core.validators.MaxValueValidator(604800),
                ],
                verbose_name="remove empty nodes after (seconds)",
            ),
        ),
        migrations.AddField(
            model_name="nodepool",
            name="unready_since",
            field=models.JSONField(default=dict, editable=False),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="auth_certificate_authority",
            field=models.TextField(
                blank=True,
                help_text="A public key. New machines let in whoever has a certificate from it.",
                max_length=20000,
                verbose_name="SSH certificate authority",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="auth_key",
            field=console.core.values.secrets.SecretField(
                blank=True, default="", max_length=20000, serialize=False, verbose_name="authority's key"
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="checked_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="checked_digest",
            field=models.CharField(default="", editable=False, max_length=64),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="docker_version",
            field=models.CharField(
                blank=True,
                help_text="Such as 1.7 or 1.7.24. By default, any.",
                max_length=64,
                verbose_name="containerd version",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_env",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="Such as HTTPS_PROXY and NO_PROXY. Whoever can see the template or its nodes can read these.",
                verbose_name="containerd environment",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_insecure_registry",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="One host:port to a line. Their certificates are not checked, and plain HTTP is allowed.",
                verbose_name="insecure registries",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_install_url",
            field=models.CharField(
                blank=True,
                help_text="The URL of a script that installs containerd. By default, apt or dnf does where it is missing.",
                max_length=2000,
                validators=[console.core.net.downloads.validate_url],
                verbose_name="runtime install script",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_label",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="Set on containerd, and not on the Kubernetes node.",
                verbose_name="runtime labels",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_opt",
            field=models.JSONField(
                blank=True,
                default=dict,
                help_text="Dotted keys of its config.toml, such as debug.level or plugins.cri.max_concurrent_downloads.",
                verbose_name="containerd settings",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_registry_mirror",
            field=models.JSONField(
                blank=True,
                default=list,
                help_text="One to a line, tried in order. A URL mirrors Docker Hub; quay.io=URL mirrors that registry.",
                verbose_name="registry mirrors",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="engine_storage_driver",
            field=models.CharField(
                blank=True,
                help_text="Such as native, btrfs or zfs. By default, overlayfs.",
                max_length=64,
                verbose_name="snapshotter",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="orphans",
            field=models.JSONField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="secret_config",
            field=console.core.values.secrets.SecretField(
                blank=True, default="", serialize=False, verbose_name="secrets"
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="trusted",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="use_internal_ip_address",
            field=models.BooleanField(
                default=True,
                help_text="Otherwise they use their public ones.",
                verbose_name="nodes talk over their internal addresses",
            ),
        ),
        migrations.CreateModel(
            name="CloudCredential",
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
                ("config", models.JSONField(blank=True, default=dict, verbose_name="driver settings")),
                (
                    "secret_config",
                    console.core.values.secrets.SecretField(
                        blank=True, default="", serialize=False, verbose_name="secrets"
                    ),
                ),
                ("trusted", models.BooleanField(default=False, editable=False)),
                ("checked_digest", models.CharField(default="", editable=False, max_length=64)),
                ("checked_at", models.DateTimeField(editable=False, null=True)),
                (
                    "driver",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="credentials", to="nodes.nodedriver"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name="+", to="core.tenant"),
                ),
            ],
            options={
                "verbose_name": "credential",
                "ordering": ["name"],
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="node",
            name="bastion_credential",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="nodes.cloudcredential",
            ),
        ),
        migrations.AddField(
            model_name="node",
            name="credential",
            field=models.ForeignKey(
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="nodes",
                to="nodes.cloudcredential",
            ),
        ),
        migrations.AddField(
            model_name="nodetemplate",
            name="credential",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="templates",
                to="nodes.cloudcredential",
            ),
        ),
        migrations.AddConstraint(
            model_name="cloudcredential",
            constraint=models.UniqueConstraint(fields=("tenant", "name"), name="cloudcredential_name"),
        ),
    ]
