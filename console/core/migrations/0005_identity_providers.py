import uuid

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import console.core.models.providers
import console.core.values.names
import console.core.values.secrets


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0004_token_limits"),
    ]

    operations = [
        migrations.AddField(
            model_name="user",
            name="administrator_by_group",
            field=models.BooleanField(default=False, editable=False),
        ),
        migrations.AddField(
            model_name="user",
            name="groups",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=253),
                blank=True,
                default=list,
                editable=False,
                size=None,
                validators=[
                    django.core.validators.MaxLengthValidator(1000, message="At most 1,000 groups can be listed.")
                ],
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="subject",
            field=models.CharField(
                blank=True, help_text="What the provider knows them by: its sub claim.", max_length=255
            ),
        ),
        migrations.CreateModel(
            name="IdentityProvider",
            fields=[
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False, primary_key=True, serialize=False)),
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
                ("name", models.CharField(max_length=253, unique=True)),
                ("display_name", models.CharField(blank=True, help_text="Shown on the sign-in page.", max_length=200)),
                (
                    "is_active",
                    models.BooleanField(
                        default=True, help_text="While it is off, nobody signs in through it.", verbose_name="enabled"
                    ),
                ),
                ("issuer", models.CharField(help_text="Such as https://sso.example.org/realms/staff.", max_length=500)),
                ("client_id", models.CharField(max_length=500, verbose_name="client ID")),
                (
                    "client_secret",
                    console.core.values.secrets.SecretField(blank=True, default="", max_length=4000, serialize=False),
                ),
                (
                    "ca_certificate",
                    models.TextField(
                        blank=True, help_text="PEM, for a private authority.", verbose_name="CA certificate"
                    ),
                ),
                (
                    "scopes",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253),
                        blank=True,
                        default=console.core.models.providers.usual_scopes,
                        size=None,
                    ),
                ),
                (
                    "username_claim",
                    models.CharField(
                        default="preferred_username",
                        help_text="Read at the first sign-in.",
                        max_length=253,
                        verbose_name="user name claim",
                    ),
                ),
                (
                    "username_prefix",
                    models.CharField(
                        blank=True,
                        help_text="Such as acme. to keep its names apart from others.",
                        max_length=50,
                        verbose_name="user name prefix",
                    ),
                ),
                (
                    "groups_claim",
                    models.CharField(default="groups", help_text="Dots lead into a nested claim.", max_length=253),
                ),
                (
                    "allowed_groups",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.CharField(max_length=253),
                        blank=True,
                        default=list,
                        size=None,
                        validators=[
                            django.core.validators.MaxLengthValidator(
                                1000, message="At most 1,000 groups can be listed."
                            )
                        ],
                    ),
                ),
                (
                    "group_days",
                    models.IntegerField(
                        default=30,
                        help_text="Someone who has not signed in for this long loses their groups until they do.",
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(3650),
                        ],
                        verbose_name="groups last (days)",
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
        migrations.AddField(
            model_name="user",
            name="identity_provider",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="users",
                to="core.identityprovider",
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(fields=("identity_provider", "subject"), name="one_user_a_subject"),
        ),
    ]
