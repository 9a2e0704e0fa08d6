"""The rules for `managementStrategy` and its passphrase."""

from clusters.models import Cluster
from clusters.values.built import DISTINCT, PIVOTED, STRATEGIES
from console.core.models import Change

MIN_PASSPHRASE_LENGTH = 12
TOO_SHORT = f"Use a passphrase of at least {MIN_PASSPHRASE_LENGTH} characters."
BY_FORCE = "If that console is lost, use force: the nodes that it added or removed will not be known here."
ONLY_SUPERUSERS = "Only a superuser can do this: a cluster's state holds its machines' keys and cloud credentials."


def admit_management(cluster: Cluster, change: Change) -> None:
    old: Cluster | None = change.old
    if old and old.custody:
        change.refuse("rke_config", "This console no longer manages the cluster.")
    strategy = {name.lower(): name for name in STRATEGIES}.get((cluster.management_strategy or DISTINCT).lower())
    if strategy is None:
        return change.refuse("management_strategy", f"Choose {' or '.join(STRATEGIES)}.")
    cluster.management_strategy, cluster.recovery_passphrase = strategy, cluster.recovery_passphrase.strip()
    before = (old.management_strategy, old.recovery_passphrase) if old else (DISTINCT, "")
    if (strategy, cluster.recovery_passphrase) != before and not change.by_superuser:
        change.refuse("management_strategy", ONLY_SUPERUSERS)
    elif strategy == PIVOTED and len(cluster.recovery_passphrase) < MIN_PASSPHRASE_LENGTH:
        change.refuse("recovery_passphrase", TOO_SHORT)
    elif strategy == DISTINCT and cluster.recovery_passphrase not in ("", before[1]):
        change.refuse("recovery_passphrase", f"Only a {PIVOTED} cluster has one.")
    elif strategy == DISTINCT:
        cluster.recovery_passphrase = ""
