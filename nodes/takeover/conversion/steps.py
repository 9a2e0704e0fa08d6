"""Plans the steps of a conversion, of its rollback, and of finishing it."""

from nodes.takeover.record import HostRecord, Record
from nodes.values.takeover import Step

TRUST, SWITCH, RETIRE = "trust_new_authorities", "switch_authorities", "retire_old_authorities"
ROTATION = {
    TRUST: "Make the new authorities, and trust them beside the old ones",
    SWITCH: "Sign with the new authorities",
    RETIRE: "Stop trusting the old authorities",
}


def to_convert(record: Record, *, fences: bool) -> list[Step]:
    steps = [Step(action="confirm", title="Check that nothing has changed since the inspection")]
    if fences:
        steps.append(Step(action="fence", title="Fence out the other console"))
    steps += [
        Step(action="keep_configuration", title="Keep the old configuration on each host, and mark it as Moorage's"),
        Step(action="take_snapshot", title="Take a snapshot of etcd, and verify it"),
        Step(action="prepare_cluster", title="Prepare the cluster for Moorage's services"),
    ]
    for host in record.hosts:
        title = "Drain, convert and check" if host.worker and host.handover.needs_drain else "Convert and check"
        steps.append(_on_host(record, host, "convert", title))
    return steps


def to_roll_back(record: Record) -> list[Step]:
    touched = [host for host in reversed(record.hosts) if host.is_touched]
    return [
        *(_on_host(record, host, "give_back", "Start the old services again, and check") for host in touched),
        Step(action="restore_cluster", title="Undo the changes to the cluster's objects"),
        Step(action="clean_up", title="Take Moorage's files off the hosts"),
    ]


def to_finish(record: Record) -> list[Step]:
    changes = dict(ROTATION) if record.renewed else {}
    if not (changes or record.verifies_kubelets):
        changes["verify_kubelets"] = "Check the kubelets' certificates from now on"
    members = [host for host in record.hosts if host.control_plane or (host.etcd and "etcd" in record.renewed)]
    steps = []
    for action, title in changes.items():
        steps.append(Step(action=action, title=title))
        steps += (_on_host(record, host, "update", "Restart with that, and check") for host in members)
    return [*steps, Step(action="remove_leftovers", title="Remove what the old tool left running")]


def _on_host(record: Record, host: HostRecord, action: str, title: str) -> Step:
    has_quorum_to_spare = not host.etcd or sum(each.etcd for each in record.hosts) > 2
    has_other_api = not host.control_plane or sum(each.control_plane for each in record.hosts) > 1
    return Step(action=action, title=title, host=host.name, interrupts_api=not (has_quorum_to_spare and has_other_api))
