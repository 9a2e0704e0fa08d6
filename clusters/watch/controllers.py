"""Whether a built cluster's scheduler and controller manager run, as its API server sees them."""

from clusters.models import Cluster
from clusters.values.built import CONTROLLERS_READY
from console.core.values.conditions import Condition

UNITS = {"scheduler": "kube-scheduler", "controller-manager": "kube-controller-manager"}


def condition(cluster: Cluster) -> Condition:
    services, states = cluster.rke.services, {}
    for component in cluster.component_statuses:
        unit = UNITS.get(component["metadata"]["name"])
        # The API server asks only at their usual address.
        if unit and not {"secure-port", "bind-address"} & (services.of_unit(unit).extra_args or {}).keys():
            states[unit] = all(each["status"] == "True" for each in component["conditions"])
    if down := [unit for unit, is_up in states.items() if not is_up]:
        remedy = f"See `journalctl -u {down[0]}` on the control-plane hosts."
        return Condition(CONTROLLERS_READY, False, "NotRunning", f"Not running: {', '.join(down)}. {remedy}")
    if not states:
        return Condition(CONTROLLERS_READY, None, "NotSeen", "The API server does not say whether they run.")
    return Condition(CONTROLLERS_READY, True, "Running", f"Running: {', '.join(states)}.")
