"""The engine's whole procedure: what every reconcile of a cluster that Moorage builds goes through, in order."""

from clusters.models import Cluster
from console.core.reconcile.run import Run
from nodes.models import Operation

from .addons import defaults
from .certificates import renewal
from .components import watchdog
from .etcd import maintenance, membership
from .health import manifests, repair
from .install.build import Build
from .loadbalancer.install import start_balancers
from .phases import hosts, inspection, install, machines, policy
from .phases.base import InstallPhase, Phase, run_in_order
from .phases.hosts import CONTROLLERS, CORE_UNITS, needs
from .phases.install import Install
from .phases.machines import missing_roles
from .rehearsal.procedure import rehearse
from .snapshots import restoring
from .transfer import adoption, pivot
from .upgrade.progress import Progress
from .upgrade.rollout import StepVerifier, has_step, mark_nodes

# fmt: off
PHASES = (
    Phase("Wait for the first machines, and create the keys", machines.start_first_build,
          should_run=lambda build: not build.cluster.build_started),
    Phase("Load the nodes, and assign pod ranges", machines.load_nodes),
    Phase("Renew the console's certificate", renewal.renew_console_certificate, should_run=renewal.console_is_due),
    Phase("Restore: put the snapshot in place", restoring.prepare, should_run=restoring.needs_preparing),
    Phase("Stop if no etcd or no control-plane node is left", machines.wait_for_missing_role,
          should_run=lambda build: not build.is_first_build and missing_roles(build.serving_nodes)),
    Phase("Work out what each host lacks", Build.make_plan),
    Phase("Upgrade: mark the current step's nodes", mark_nodes, should_run=has_step),
    # These two come before all that needs the API, which they may be what brings back.
    Phase("Repair drift, and what was asked for", repair.repair_hosts, should_run=repair.is_due),
    Phase("Free space in a full etcd", maintenance.recover_space, should_run=maintenance.is_full),
    # A bastion's address or key may have changed.
    Phase("Refresh the API connection", Build.save_connection, should_run=lambda build: not build.is_first_build),
    # The last reconcile may have been cut off between installing and reporting.
    Phase("Report that the nodes are up to date", install.report_nodes, should_run=lambda build: not build.has_work),
    Phase("Install on the hosts", should_run=lambda build: build.has_work, run=Install(
        InstallPhase("Inspect hosts", inspection.inspect),
        InstallPhase("Fetch the release", hosts.fetch_release, after=[inspection.inspect]),
        InstallPhase("Copy etcd and API server", hosts.copy_core, after=[hosts.fetch_release],
                     should_run=needs(*CORE_UNITS)),
        InstallPhase("Start etcd", hosts.start_etcd, after=[hosts.copy_core], should_run=needs("etcd")),
        InstallPhase("Start API servers", hosts.start_api_servers, after=[hosts.start_etcd],
                     should_run=needs("kube-apiserver")),
        InstallPhase("Copy node binaries", hosts.copy_rest, after=[hosts.copy_core]),
        InstallPhase("Set up the network", hosts.start_network_and_containerd, after=[hosts.copy_rest]),
        InstallPhase("Start controllers", hosts.start_controllers, after=[hosts.start_api_servers, hosts.copy_rest],
                     should_run=needs(*CONTROLLERS)),
        InstallPhase("Join nodes", hosts.join, after=[hosts.start_controllers, hosts.start_network_and_containerd]),
        InstallPhase("Start the watchdog", hosts.start_watchdog, after=[hosts.join], should_run=needs(watchdog.UNIT)),
        InstallPhase("Start cluster DNS", hosts.start_dns, after=[hosts.join]),
        InstallPhase("Enforce network policies", policy.install_controller, after=[hosts.start_dns],
                     should_run=policy.has_work),
        InstallPhase("Start load balancers", start_balancers, after=[hosts.join],
                     should_run=lambda build: any(node.load_balancer for node in build.nodes)),
    )),
    Phase("Record what each host should have", manifests.record, even_after_exit=True,
          should_run=lambda build: hasattr(build, "layout") and build.cluster.is_built),
    Phase("Restore: run the post-restore hooks", restoring.finish, should_run=lambda build: build.cluster.restore),
    Phase("Adopt: revoke the previous console's kubeconfigs", adoption.complete, should_run=adoption.is_adopting),
    Phase("Upgrade: verify the step, or roll it back", lambda build: StepVerifier(build).verify(), should_run=has_step),
    Phase("Read and renew the hosts' certificates", renewal.reconcile_certificates),
    Phase("Change etcd and control-plane members", membership.change_members,
          should_run=lambda build: membership.has_changes(build) and not _operation_has_turn(build)),
    Phase("Defragment etcd", maintenance.defragment,
          should_run=lambda build: maintenance.needs_defragmenting(build) and not _operation_has_turn(build)),
    Phase("Report whether network policies are enforced", policy.report),
    Phase("Install or remove the default add-ons", defaults.reconcile),
    Phase("Upgrade: plan, and start the next approved step", lambda build: Progress(build, rehearse).advance()),
    Phase("Report, and retry the hosts that failed", install.report_cluster),
    Phase("Sync a Pivoted cluster's copy of its state", pivot.sync_copy, should_run=pivot.has_copy_to_sync,
          even_after_exit=True),
)
# fmt: on


def reconcile(cluster: Cluster, run: Run) -> float | None:
    return run_in_order(PHASES, Build(cluster, None, run))


def _operation_has_turn(build: Build) -> bool:
    return Operation.holding_turn(build.cluster) is not None
