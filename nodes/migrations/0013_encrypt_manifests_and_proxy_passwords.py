from typing import Any

from django.db import migrations, models
from django.db.models.functions import Cast

from nodes.values.runtime import passwords


def encrypt(apps: Any, schema_editor: Any) -> None:
    add_ons = apps.get_model("nodes", "AddOn").objects
    for uid, text in add_ons.values_list("pk", Cast("manifest", models.TextField())):
        add_ons.filter(pk=uid).update(manifest=text)
    for template in apps.get_model("nodes", "NodeTemplate").objects.exclude(engine_env={}):
        passwords.encrypt_template_secrets(template)
        template.save(update_fields=["engine_env", "engine_secrets"])
    nodes = apps.get_model("nodes", "Node").objects.filter(template_snapshot__has_key=passwords.KEY)
    for node in nodes.exclude(template_snapshot__engineEnv={}).only("template_snapshot", "snapshot_secrets"):
        passwords.encrypt_node_secrets(node)
        node.save(update_fields=["template_snapshot", "snapshot_secrets"])


class Migration(migrations.Migration):
    dependencies = [("nodes", "0012_release_marks")]

    operations = [migrations.RunPython(encrypt, migrations.RunPython.noop)]
