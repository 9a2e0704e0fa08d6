"""Takes the kubeconfig that Cluster API keeps for a cluster, and each that replaces it."""

import base64

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from console.core.models import ADMINISTRATORS, User
from console.core.outcomes import Retry
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid

from .job import Job
from .objects import Ref, text

#: What a rotation changes. None of it says where to dial.
ROTATED = {"token", "certificate", "key", "ca", "trusted"}


def take(job: Job) -> None:
    ref = Ref("", "Secret", f"{job.notes.name}-kubeconfig")
    if not (encoded := text(job.ask(lambda management: management.get(ref)), "data", "value")):
        return
    try:
        _, connection = kubeconfig.read(base64.b64decode(encoded).decode())
    except UnicodeDecodeError:
        raise Retry("UnusableKubeconfig", f"The {ref} cannot be used. It is not text in UTF-8.") from None
    except Invalid as invalid:
        raise Retry("UnusableKubeconfig", f"The {ref} cannot be used. {invalid}") from None
    old = job.cluster.connection
    connection = connection.model_copy(update={"trusted": _is_trusted(job, connection, old)})
    if connection == old:
        return
    job.run.log("Took the cluster's new kubeconfig." if old else "Took the cluster's kubeconfig.")
    # In one write, since the watcher reports on a cluster only once it is provisioned.
    first = [
        Condition("Provisioned", True, "Provisioned", f"Built by Cluster API on {job.manager}."),
        Condition("Updating", True, "InProgress"),
        Condition("Ready", None, "InProgress", f"Connecting to {connection.server}."),
    ]
    job.run.write(*([] if old else first), **connection.columns())


def _is_trusted(job: Job, new: Connection, old: Connection | None) -> bool:
    """Whoever administers the management cluster can write the Secret, and so choose the address in it."""
    if old and (not old.trusted or old.model_dump(exclude=ROTATED) == new.model_dump(exclude=ROTATED)):
        return old.trusted
    others = User.objects.filter(ADMINISTRATORS, tenant=job.manager.tenant_id, is_superuser=False)
    is_closed = job.manager.superuser_only or not others.exists()
    return bool(is_closed and job.cluster.hosted_trusted and job.manager.connection and job.manager.connection.trusted)
