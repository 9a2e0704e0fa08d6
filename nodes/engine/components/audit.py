"""The API server's audit log."""

from clusters.values.rke import AuditLog
from nodes.host_paths import CONFIG

from .base import as_json

POLICY = f"{CONFIG}/audit-policy.yaml"
LOG = "/var/log/moorage/audit.log"
READS = ["get", "list", "watch"]
SYSTEM_USERS = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"]
#: Log metadata only, since a body could hold a Secret. Leave out the cluster's own heartbeats and reads.
RULES = [
    {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
    {
        "level": "None",
        "resources": [
            {"group": "coordination.k8s.io", "resources": ["leases"]},
            *({"group": group, "resources": ["events"]} for group in ("", "events.k8s.io")),
        ],
    },
    {"level": "None", "verbs": READS, "userGroups": ["system:nodes", "system:serviceaccounts:kube-system"]},
    {"level": "None", "verbs": READS, "users": SYSTEM_USERS},
    {"level": "Metadata"},
]


def flags(settings: AuditLog) -> dict[str, object]:
    if not settings.enabled:
        return {}
    return {
        "audit-policy-file": POLICY,
        "audit-log-path": LOG,
        "audit-log-maxage": settings.max_age,
        "audit-log-maxbackup": settings.max_backup,
        "audit-log-maxsize": settings.max_size,
    }


def files(settings: AuditLog) -> dict[str, str]:
    return {POLICY: settings.policy or default_policy()} if settings.enabled else {}


def default_policy() -> str:
    return as_json(
        {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": RULES}
    )
