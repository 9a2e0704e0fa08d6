"""Plans the steps that bring every host to the wanted configuration."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.utils.text import Truncator

from clusters.values.rke import UpgradeStrategy
from nodes.engine import components
from nodes.engine.topology.layout import Host, Layout
from nodes.values.configurations import CONFIG_REVISIONS, PARTS, AppliedConfig, Part

from .record import Plan, Step, keyed_digest

MAX_BATCH_SIZE = 50


def restarts(layout: Layout, host: Host, part: Part, wanted: AppliedConfig) -> list[str]:
    """Return the units of this part that would restart if the host got the wanted configuration."""
    if host.configs[part] == wanted:
        return []
    before = components.of_part(layout.with_config(host.configs[part]), host, part)
    after = components.of_part(layout.with_config(wanted), host, part)
    return [unit for unit in after if before[unit].digest != after[unit].digest]


def max_unavailable(strategy: UpgradeStrategy, workers: int) -> int:
    """Return how many workers may be unavailable at once. A percentage rounds down."""
    number = int(strategy.max_unavailable.rstrip("%"))
    return max(1, min(workers * number // 100 if "%" in strategy.max_unavailable else number, MAX_BATCH_SIZE))


def make_plan(
    layout: Layout,
    wanted: Mapping[Part, AppliedConfig],
    strategy: UpgradeStrategy,
    *,
    unready: Collection[str],
    leaving: Collection[str],
) -> Plan:
    hosts = [host for host in layout.hosts if host.name not in leaving]
    due = {(part, host.name): restarts(layout, host, part, wanted[part]) for part in PARTS for host in hosts}
    changing = {part: [host for host in hosts if due[part, host.name]] for part in PARTS}

    def make_step(part: Part, batch: list[Host]) -> Step:
        # Kubernetes allows a kubelet to change its version only once its pods have left.
        moving = [host for host in batch if part == "node" and host.configs[part].version != wanted[part].version]
        return Step(
            part=part,
            nodes=[host.name for host in batch],
            restart=list(dict.fromkeys(unit for host in batch for unit in due[part, host.name])),
            drain=[host.name for host in moving if host.worker and strategy.drain],
            interrupts_api=any(_interrupts_api(layout, due[part, host.name]) for host in batch),
        )

    core = {host.name for host in hosts if host.etcd or host.control_plane or host.load_balancer}
    steps = [make_step(part, [host]) for part in PARTS for host in changing[part] if host.name in core]
    workers = [host for host in hosts if host.name not in core]
    room = max_unavailable(strategy, len(workers)) - sum(host.name in unready for host in workers)
    due_workers = [host for host in workers if due["node", host.name]]
    ready = [host for host in due_workers if host.name not in unready]
    batches = [ready[start : start + max(room, 1)] for start in range(0, len(ready), max(room, 1))]
    # Unready workers go last, unless they use up maxUnavailable.
    singles = [[host] for host in due_workers if host.name in unready]
    steps += [make_step("node", batch) for batch in ([*batches, *singles] if room > 0 else [*singles, *batches])]

    earlier = {(part, host.configs[part].key): host.configs[part] for part in PARTS for host in changing[part]}
    transitions = [(old, wanted[part]) for (part, _), old in earlier.items()]
    uids = {host.name: host.uid for host in hosts}
    keys = {part: wanted[part].key for part in PARTS}
    targets = [(step.part, uids[name], keys[step.part]) for step in steps for name in step.nodes]
    return Plan(
        changes=list(dict.fromkeys(text for old, new in transitions for text in _changes(old, new))),
        is_upgrade=any(old.version != new.version for old, new in transitions),
        steps=steps,
        facts=[keyed_digest(*target, strategy.stored()) for target in targets],
    )


def _interrupts_api(layout: Layout, units: list[str]) -> bool:
    """With fewer than three members, etcd has no quorum while one restarts."""
    if "etcd" in units:
        return len(layout.etcd_members) < 3
    return "kube-apiserver" in units and len(layout.control_planes) < 2


def _changes(old: AppliedConfig, new: AppliedConfig) -> Iterator[str]:
    before, after = _flatten(old), _flatten(new)
    for path in before | after:
        if before.get(path) != after.get(path) and (path != "etcd" or old.etcd):
            yield f"{path}: {_format_value(before.get(path))} → {_format_value(after.get(path))}"
    for description in CONFIG_REVISIONS[old.edition : new.edition]:
        yield f"New in Moorage: {description}"
    for name, (_, password) in new.logins.items():
        if name in old.logins and old.logins[name][1] != password:
            yield f"The password for {name}"


def _flatten(applied: AppliedConfig) -> dict[str, Any]:
    config = {key: value for key, value in applied.config.items() if key not in ("services", "privateRegistries")}
    logins = {f"login for {name}": user for name, (user, _) in applied.logins.items()}
    settings = dict(_leaves(applied.config.get("services", {}) | config))
    return {"Kubernetes": applied.version, "etcd": applied.etcd, **settings, **logins}


def _leaves(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _format_value(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    text = ", ".join(value) if isinstance(value, list) else str(value)
    return "unset" if value is None else Truncator(" ".join(text.split())).chars(80)
