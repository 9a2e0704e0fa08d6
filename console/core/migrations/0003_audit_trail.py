import uuid

import django.core.serializers.json
import django.utils.timezone
from django.db import migrations, models

APPEND_ONLY = """
    CREATE FUNCTION core_refuse_audit_edit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
        RAISE EXCEPTION 'The audit trail cannot be edited.' USING ERRCODE = 'integrity_constraint_violation';
    END $$;
    CREATE TRIGGER append_only BEFORE UPDATE OR DELETE ON core_auditentry
        FOR EACH ROW EXECUTE FUNCTION core_refuse_audit_edit();
"""


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0002_default_tenant"),
    ]

    operations = [
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("uid", models.UUIDField(default=uuid.uuid4, editable=False, unique=True)),
                (
                    "created_at",
                    models.DateTimeField(db_index=True, default=django.utils.timezone.now, verbose_name="time"),
                ),
                ("tenant_uid", models.UUIDField(null=True)),
                ("tenant_name", models.CharField(blank=True, max_length=253, verbose_name="tenant")),
                ("user_name", models.CharField(blank=True, max_length=253, verbose_name="user")),
                ("token_name", models.CharField(blank=True, max_length=253, verbose_name="token")),
                ("channel", models.CharField(max_length=32, verbose_name="through")),
                ("address", models.GenericIPAddressField(null=True, unpack_ipv4=True)),
                ("action", models.CharField(max_length=100)),
                ("subject_kind", models.CharField(max_length=64, verbose_name="kind")),
                ("subject_name", models.CharField(max_length=253, verbose_name="name")),
                ("subject_uid", models.UUIDField()),
                ("parent_name", models.CharField(blank=True, max_length=253, verbose_name="parent")),
                ("message", models.TextField()),
                ("changes", models.JSONField(default=list, encoder=django.core.serializers.json.DjangoJSONEncoder)),
            ],
            options={
                "verbose_name_plural": "audit entries",
                "ordering": ["-id"],
                "indexes": [models.Index(fields=["tenant_uid", "id"], name="audit_of_tenant")],
            },
        ),
        migrations.RunSQL(APPEND_ONLY, "DROP FUNCTION core_refuse_audit_edit CASCADE"),
    ]
