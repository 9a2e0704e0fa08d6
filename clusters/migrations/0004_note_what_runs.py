import json
from typing import Any

from django.db import migrations


def note_setups(apps: Any, schema_editor: Any) -> None:
    """Until now, a built cluster's hosts ran its spec. From here on, a change to that waits for an approval."""
    for cluster in apps.get_model("clusters", "Cluster").objects.filter(provider_name="rke", build_started=True):
        if any((each["type"], each["status"]) == ("Provisioned", "True") for each in cluster.conditions):
            setup = {"version": cluster.kubernetes_version, "config": cluster.rke_config or {}}
            usual = dict.fromkeys(("etcd", "control", "node"), "built")
            cluster.setups = json.dumps({"known": {"built": setup}, "usual": usual})
            cluster.save(update_fields=["setups"])


class Migration(migrations.Migration):
    dependencies = [("clusters", "0003_engine_state")]

    operations = [migrations.RunPython(note_setups, migrations.RunPython.noop)]
