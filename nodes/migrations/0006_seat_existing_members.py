from typing import Any

from django.db import migrations
from django.db.models import Q
from django.utils import timezone


def seat_members(apps: Any, schema_editor: Any) -> None:
    """Until now a built cluster had only its founders, and no EtcdCluster."""
    members = apps.get_model("nodes", "Node").objects.filter(Q(etcd=True) | Q(control_plane=True), imported=False)
    members.filter(cluster__build_started=True).update(standing="Serving")
    for cluster in apps.get_model("clusters", "Cluster").objects.filter(provider_name="rke", etcd=None):
        apps.get_model("nodes", "EtcdCluster").objects.create(
            tenant_id=cluster.tenant_id, name=cluster.name, cluster=cluster, phase="Pending", due_at=timezone.now()
        )


class Migration(migrations.Migration):
    dependencies = [("nodes", "0005_etcd_members")]

    operations = [migrations.RunPython(seat_members, migrations.RunPython.noop)]
