from typing import Any

from django.db import migrations


def add_default_tenant(apps: Any, schema_editor: Any) -> None:
    apps.get_model("core", "Tenant").objects.get_or_create(name="default", defaults={"phase": "Active"})


class Migration(migrations.Migration):
    dependencies = [("core", "0001_initial")]
    operations = [migrations.RunPython(add_default_tenant)]
