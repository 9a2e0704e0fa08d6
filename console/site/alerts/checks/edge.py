"""Links between clusters that should work and do not."""

from collections.abc import Iterator

from clusters.edge.models import EdgeCluster
from clusters.edge.models.clusters import DOWN
from console.site.alerts.findings import Finding
from console.site.summaries import briefly

from .health import RETRIES

ASPECT = "links"


def findings() -> Iterator[Finding]:
    for each in briefly(EdgeCluster.objects.filter(phase__in=("Degraded", "Silent"), deleted_at=None), "tunnels"):
        if down := [tunnel for tunnel in each.tunnels if tunnel["state"] == DOWN]:
            predicate = f"has {len(down)} tunnels down" if down[1:] else "has a tunnel down"
            cause = f"To {down[0]['peer']}: {down[0]['message']}"
            yield Finding(each, "TunnelDown", predicate, cause, "See its tunnels", aspect=ASPECT)
        elif each.phase == "Silent":
            yield Finding(each, "MemberSilent", "is silent", each.note, "Check its member", aspect=ASPECT)
        else:
            found = Finding(
                each, "MeshDegraded", "is degraded", each.note, "Review it", aspect=ASPECT, patience=RETRIES
            )
            yield found.muted(each.is_stuck)  # that is a failed step already
