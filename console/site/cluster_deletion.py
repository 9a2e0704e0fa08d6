"""The steps that delete a cluster, in order. A step does nothing for a cluster that it does not concern.

The list is here, above the apps, because its steps come from several of them.
"""

from clusters.access.grants import REVOKE_KUBECONFIGS
from clusters.edge.mesh.reconciler import LEAVE_MESH
from clusters.kubectl.binding import CLOSE_PROXY
from clusters.providers.clusterapi.removal import LEAVE_MANAGEMENT_CLUSTER
from nodes.engine.snapshots.reconciler import DELETE_SNAPSHOTS
from nodes.hosted.removal import LEAVE_CLOUD
from nodes.machines.removal import CLEAR_IMAGE_CACHE, REMOVE_NODES

STEPS = [
    # These need the cluster's hosts or its API server, and Moorage's access to them.
    LEAVE_MESH,
    REVOKE_KUBECONFIGS,
    CLOSE_PROXY,
    # A cluster that Moorage built. Its snapshots go last, and cannot be read without the cluster's keys.
    REMOVE_NODES,
    CLEAR_IMAGE_CACHE,
    DELETE_SNAPSHOTS,
    # A Cluster API cluster.
    LEAVE_MANAGEMENT_CLUSTER,
    # A GKE or AKS cluster.
    LEAVE_CLOUD,
]
