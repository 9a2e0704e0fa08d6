"""Plans the steps that bring every host to the wanted configuration."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from typing import Any

from django.utils.text import Truncator

from clusters.values.rke import UpgradeStrategy
from nodes.engine import components
from nodes.engine.components import kubelet_settings
from nodes.engine.topology.layout import Host, Layout
from nodes.values.configurations import CONFIG_REVISIONS, HOST_PARTS, AppliedConfig, Part
from nodes.values.releases.catalogue import Catalogue
from nodes.values.releases.origin import Origin
from nodes.values.releases.versions import minor_of, version_tuple

from . import addon_changes
from .record import Plan, Step, keyed_digest


def restarts(layout: Layout, host: Host, part: Part, wanted: AppliedConfig) -> list[str]:
    """Return the units of this part that would restart if the host got the wanted configuration."""
    if host.configs[part] == wanted:
        return []
    before = components.of_part(layout.with_config(host.configs[part]), host, part)
    after = components.of_part(layout.with_config(wanted), host, part)
    return [unit for unit in after if before[unit].digest != after[unit].digest]


def make_plan(
    layout: Layout,
    wanted: Mapping[Part, AppliedConfig],
    strategy: UpgradeStrategy,
    *,
    unready: Collection[str],
    leaving: Collection[str],
    catalogue: Catalogue,
) -> Plan:
    hosts = [host for host in layout.hosts if host.name not in leaving]
    due = {(part, host.name): restarts(layout, host, part, wanted[part]) for part in HOST_PARTS for host in hosts}
    changing = {part: [host for host in hosts if due[part, host.name]] for part in HOST_PARTS}

    def make_step(part: Part, batch: list[Host]) -> Step:
        moving = [host for host in batch if part == "node" and _needs_empty_node(layout, host, wanted[part])]
        return Step(
            part=part,
            nodes=[host.name for host in batch],
            restart=list(dict.fromkeys(unit for host in batch for unit in due[part, host.name])),
            drain=[host.name for host in moving if host.worker and strategy.drain],
            interrupts_api=any(_interrupts_api(layout, due[part, host.name]) for host in batch),
            etcd=wanted[part].etcd if part == "etcd" and batch[0].configs[part].etcd != wanted[part].etcd else "",
        )

    core = {host.name for host in hosts if host.etcd or host.control_plane or host.load_balancer}
    steps = list(_etcd_steps_on_the_way(layout, changing["etcd"], wanted["etcd"], catalogue))
    steps += [make_step(part, [host]) for part in HOST_PARTS for host in changing[part] if host.name in core]
    workers = [host for host in hosts if host.name not in core]
    room = strategy.batch_size(len(workers)) - sum(host.name in unready for host in workers)
    due_workers = [host for host in workers if due["node", host.name]]
    ready = [host for host in due_workers if host.name not in unready]
    batches = [ready[start : start + max(room, 1)] for start in range(0, len(ready), max(room, 1))]
    # Unready workers go last, unless they use up maxUnavailable.
    singles = [[host] for host in due_workers if host.name in unready]
    steps += [make_step("node", batch) for batch in ([*batches, *singles] if room > 0 else [*singles, *batches])]

    earlier = {(part, host.configs[part].key): host.configs[part] for part in HOST_PARTS for host in changing[part]}
    transitions = [(old, wanted[part]) for (part, _), old in earlier.items()]
    by_name, keys = {host.name: host for host in hosts}, {part: config.key for part, config in wanted.items()}
    targets = [
        (step.part, by_name[name].uid, keys[step.part], *filter(None, [step.etcd]))
        for step in steps
        for name in step.nodes
    ]
    before, after = layout.addons, layout.with_config(wanted["addons"])
    if layout.addons_config and (actions := addon_changes.between(before, after)):
        steps.append(Step(part="addons", nodes=[], restart=[], actions=actions))
        transitions.append((layout.addons_config, wanted["addons"]))
        targets.append(("addons", "", keys["addons"]))
    return Plan(
        changes=list(dict.fromkeys(text for old, new in transitions for text in _changes(old, new))),
        is_upgrade=any(old.version != new.version for old, new in transitions) or any(step.etcd for step in steps),
        changes_source=any(_is_conda_forge(old) != _is_conda_forge(new) for old, new in transitions),
        starts_policies=bool(layout.addons_config) and after.enforces_policies and not before.enforces_policies,
        steps=steps,
        facts=[keyed_digest(*target, strategy.stored()) for target in targets],
    )


def config_for(step: Step, current: AppliedConfig, wanted: AppliedConfig) -> AppliedConfig:
    """Return what a step gives a host. On the way to a later etcd, it changes only etcd's version and source."""
    if step.etcd in ("", wanted.etcd):
        return wanted
    origin = replace(current.origin_or(Origin()), source=wanted.origin_or(Origin()).source)
    return current.model_copy(update={"etcd": step.etcd, "origin": origin})


def _etcd_steps_on_the_way(
    layout: Layout, members: list[Host], wanted: AppliedConfig, catalogue: Catalogue
) -> Iterator[Step]:
    """etcd skips no minor version, and every member must run one before any member gets the next."""
    oldest = min((host.configs["etcd"].etcd for host in members), key=version_tuple, default="")
    for version in catalogue.etcd_path(oldest, wanted.etcd)[:-1] if oldest else ():
        for host in members:
            current = host.configs["etcd"]
            step = Step(
                part="etcd",
                nodes=[host.name],
                restart=["etcd"],
                interrupts_api=_interrupts_api(layout, ["etcd"]),
                etcd=version,
            )
            is_behind = version_tuple(current.etcd) < version_tuple(version)
            if is_behind and restarts(layout, host, "etcd", config_for(step, current, wanted)):
                yield step


def _needs_empty_node(layout: Layout, host: Host, wanted: AppliedConfig) -> bool:
    """Pods must leave before the kubelet's version or its CPU manager changes, or containerd's minor version."""

    def traits(config: AppliedConfig) -> tuple[str, ...]:
        own = layout.with_config(config)
        containerd = own.release.origin.containerd if own.brings_containerd(host.runtime) else ""
        return config.version, minor_of(containerd), kubelet_settings.cpu_policy(own, host)

    return traits(host.configs["node"]) != traits(wanted)


def _is_conda_forge(config: AppliedConfig) -> bool:
    return bool(config.origin and config.origin.is_conda_forge)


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
    pools = dict(_leaves({f"pool {name}: kubeletConfig": values for name, values in (applied.pools or {}).items()}))
    versions = applied.origin.versions if applied.origin else {}
    return {"Kubernetes": applied.version, **versions, "etcd": applied.etcd, **settings, **pools, **logins}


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
