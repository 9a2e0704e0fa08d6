from typing import Any

import django.contrib.postgres.fields
import django.utils.timezone
from django.db import migrations, models


def keep_access_as_it_is(apps: Any, schema_editor: Any) -> None:
    apps.get_model("core", "IdentityProvider").objects.filter(allowed_groups=[]).update(allow_everyone=True)
    apps.get_model("core", "User").objects.filter(is_active=False).update(times_disabled=1)


class Migration(migrations.Migration):
    dependencies = [
        ("core", "0007_audit_retention"),
    ]

    operations = [
        migrations.CreateModel(
            name="Submission",
            fields=[
                ("digest", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("created_at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                ("finished_at", models.DateTimeField(null=True)),
                ("location", models.TextField(blank=True)),
                ("answer", models.BinaryField(null=True)),
            ],
        ),
        migrations.AddField(
            model_name="identityprovider",
            name="allow_everyone",
            field=models.BooleanField(
                default=False,
                help_text="In place of groups and domains. At a public provider, such as Google, this means anyone at all.",
            ),
        ),
        migrations.AddField(
            model_name="identityprovider",
            name="allowed_domains",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.CharField(max_length=253), blank=True, default=list, size=100
            ),
        ),
        migrations.AddField(
            model_name="user",
            name="times_disabled",
            field=models.PositiveIntegerField(db_default=0, default=0, editable=False),
        ),
        migrations.RunPython(keep_access_as_it_is, migrations.RunPython.noop),
    ]
