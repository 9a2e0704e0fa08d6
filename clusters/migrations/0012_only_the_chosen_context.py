from contextlib import suppress
from typing import Any

from django.db import migrations

from clusters.kube import kubeconfig
from console.core.values.problems import Invalid


def drop_other_contexts(apps: Any, schema_editor: Any) -> None:
    """They may hold the credentials of clusters that were never meant for this console."""
    for cluster in apps.get_model("clusters", "Cluster").objects.exclude(kube_context="").only("kubeconfig"):
        with suppress(Invalid):
            cluster.kubeconfig = kubeconfig.minify(cluster.kubeconfig, cluster.kube_context)
            cluster.save(update_fields=["kubeconfig"])


class Migration(migrations.Migration):
    dependencies = [("clusters", "0011_identity")]

    operations = [migrations.RunPython(drop_other_contexts, migrations.RunPython.noop)]
