"""Attention checks, which find what needs a person's attention.

A check is a function that takes a `Scan` and yields a `Finding` for each problem that exists right now. The leading
watcher runs all checks every 2 to 10 seconds, in one transaction. `alerts.sync` then raises an attention item for each
finding that has lasted for its `delay`, and clears each item whose finding is gone. Pages, the API and notification
channels show those items, so a check has nothing else to do.

To add a check, write the function in this package and put it in `CHECKS`:

    def check_orphans(scan: Scan) -> Iterator[Finding]:
        for template in defer_slow(NodeTemplate.objects.filter(has_condition("NoOrphans", False))):
            cause = template.condition("NoOrphans").message
            yield Finding(template, "Orphans", "has orphans", cause, "Review them", aspect="orphans", delay=RETRY_DELAY)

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

from . import access, clusters, console, expiry, failed_steps, machines
from .scan import Scan

CHECKS: list[Callable[[Scan], Iterable[Finding]]] = [
    # What is down or stuck. Causes come before their consequences.
    machines.check_credentials,
    machines.check_templates,
    machines.check_nodes,
    machines.check_hosts,
    machines.check_pools,
    clusters.check_etcd,
    clusters.check_add_ons,
    failed_steps.check_snapshots,
    failed_steps.check_projects,
    failed_steps.check_other_kinds,
    console.check_channels,
    clusters.check_clusters,
    # What a running cluster cannot do, and what waits for approval.
    clusters.check_serving,
    clusters.check_cluster_plans,
    machines.check_pool_plans,
    clusters.check_edge_links,
    clusters.check_stale_status,
    # What still works, but soon will not.
    expiry.check_certificates,
    expiry.check_backups,
    expiry.check_kubeconfigs,
    expiry.check_quotas,
    console.check_disk,
    # What is more open than it should be.
    access.check_isolation,
    access.check_revocations,
]


def run_checks() -> list[Finding]:
    scan = Scan()
    for check in CHECKS:
        scan.add(list(check(scan)))
    return scan.findings
