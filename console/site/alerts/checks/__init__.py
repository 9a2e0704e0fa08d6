"""Attention checks, which find what needs a person's attention.

A check is a function that takes a `Scan` and yields a `Finding` for each problem that exists right now. The leading
watcher runs all checks every 2 to 10 seconds, in one transaction. `alerts.sync` then raises an attention item for each
finding that has outlasted its delay, and clears each item whose finding is gone. Pages, the API and notification
channels show those items, so a check has nothing else to do.

To add a check, describe the problem as an `Alert`, write the function in this package, and put it in `CHECKS`:

    ORPHANS = Alert("Orphans", "has orphaned machines", "Review them", aspect="orphans", delay=RETRY_DELAY)

    def check_orphans(scan: Scan) -> Iterator[Finding]:
        for template in defer_slow(NodeTemplate.objects.filter(has_condition("NoOrphans", False))):
            yield Finding(ORPHANS, template, template.condition("NoOrphans").message)

A check must:

- Only read the database. It makes no network call and no write: a reconciler or mirror observes the problem and stores
  it, usually as a condition.
- Use a fixed number of queries, however large the fleet is. Filter in SQL, and load rows with `defer_slow`.
- Yield at most one finding for an object and an `aspect`, which together identify an item. The default aspect,
  "health", belongs to the first group in `CHECKS`, so give a new check an aspect of its own.
- Mute a finding that follows from another one, so that one cause gives one item. `Scan` has the findings of earlier
  checks. Do not just leave such a finding out, which would clear its open item.
- Never raise an exception, which would stop all items from being updated.

A new kind needs no check for failed reconciles, since `check_other_kinds` covers it.
"""

from collections.abc import Callable, Iterable

from console.site.alerts.findings import Finding

from . import clusters, console, expiry, machines, projects
from .scan import Scan, check_other_kinds

CHECKS: list[Callable[[Scan], Iterable[Finding]]] = [
    # What is down or stuck. Causes come before their consequences.
    machines.check_credentials,
    machines.check_templates,
    machines.check_nodes,
    machines.check_hosts,
    machines.check_pools,
    clusters.check_etcd,
    clusters.check_add_ons,
    clusters.check_snapshots,
    projects.check_projects,
    check_other_kinds,
    console.check_channels,
    clusters.check_clusters,
    # What a running cluster cannot do, and what waits for approval.
    clusters.check_serving,
    clusters.check_last_checks,
    clusters.check_cluster_plans,
    machines.check_pool_plans,
    clusters.check_operations,
    clusters.check_fleet_updates,
    projects.check_quota_requests,
    clusters.check_edge_links,
    clusters.check_stale_status,
    # What still works, but soon will not.
    expiry.check_certificates,
    expiry.check_backups,
    expiry.check_kubeconfigs,
    expiry.check_tokens,
    expiry.check_releases,
    clusters.check_etcd_space,
    projects.check_quotas,
    console.check_disk,
    console.check_backup,
    # What is more open than it should be.
    projects.check_isolation,
    clusters.check_revocations,
]


def run_checks() -> list[Finding]:
    scan = Scan()
    for check in CHECKS:
        scan.add(list(check(scan)))
    return scan.findings
