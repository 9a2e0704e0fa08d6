"""What it takes to bring every host to the wanted setup, and in which order. Pure."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from django.utils.text import Truncator

from clusters.values.rke import UpgradeStrategy
from nodes.engine import components
from nodes.engine.topology.layout import Host, Layout
from nodes.values.configurations import CONFIG_REVISIONS, PARTS, AppliedConfig, Part

from .record import Plan, Step, keyed_digest

MAX_AT_ONCE = 50


def restarts(layout: Layout, host: Host, part: Part, wanted: AppliedConfig) -> list[str]:
    if host.setups[part] == wanted:
        return []
    now, then = (components.of_part(layout.under(each), host, part) for each in (host.setups[part], wanted))
    return [unit for unit in then if now[unit].digest != then[unit].digest]


def allowance(strategy: UpgradeStrategy, workers: int) -> int:
    """How many workers may be unavailable at once. A share rounds down."""
    number = int(strategy.max_unavailable.rstrip("%"))
    return max(1, min(workers * number // 100 if "%" in strategy.max_unavailable else number, MAX_AT_ONCE))


def make(
    layout: Layout,
    wanted: Mapping[Part, AppliedConfig],
    strategy: UpgradeStrategy,
    *,
    unready: Collection[str],
    leaving: Collection[str],
) -> Plan:
    hosts = [host for host in layout.hosts if host.name not in leaving]
    due = {
        (part, host.name): units
        for part in PARTS
        for host in hosts
        if (units := restarts(layout, host, part, wanted[part]))
    }
    changing = {part: [host for host in hosts if (part, host.name) in due] for part in PARTS}

    def step(part: Part, batch: list[Host]) -> Step:
        # Kubernetes allows a kubelet to change its version only once its pods have left.
        moving = [host for host in batch if part == "node" and host.setups[part].version != wanted[part].version]
        return Step(
            part=part,
            nodes=[host.name for host in batch],
            restart=list(dict.fromkeys(unit for host in batch for unit in due[part, host.name])),
            drain=[host.name for host in moving if host.worker and strategy.drain],
            interrupts_api=any(_interrupts_api(layout, due[part, host.name]) for host in batch),
        )

    core = {host.name for host in hosts if host.etcd or host.control_plane or host.load_balancer}
    steps = [step(part, [host]) for part in PARTS for host in changing[part] if host.name in core]
    workers = [host for host in hosts if host.name not in core]
    room = allowance(strategy, len(workers)) - sum(host.name in unready for host in workers)
    ready, away = (
        [each for each in workers if each in changing["node"] and (each.name in unready) is it] for it in (False, True)
    )
    batches = [ready[start : start + max(room, 1)] for start in range(0, len(ready), max(room, 1))]
    # Those that are down go last, unless they leave no room for another to be.
    singles = [[host] for host in away]
    steps += [step("node", batch) for batch in ([*batches, *singles] if room > 0 else [*singles, *batches])]

    earlier = {(part, host.setups[part].key): host.setups[part] for part in PARTS for host in changing[part]}
    uids, keys = {host.name: host.uid for host in hosts}, {part: wanted[part].key for part in PARTS}
    return Plan(
        changes=list(
            dict.fromkeys(text for (part, _), each in earlier.items() for text in _changes(each, wanted[part]))
        ),
        is_upgrade=any(each.version != wanted[part].version for (part, _), each in earlier.items()),
        steps=steps,
        facts=[
            keyed_digest(each.part, uids[name], keys[each.part], strategy.stored())
            for each in steps
            for name in each.nodes
        ],
    )


def _interrupts_api(layout: Layout, units: list[str]) -> bool:
    """With fewer than three members, etcd has no quorum while one restarts."""
    if "etcd" in units:
        return len(layout.etcd_members) < 3
    return "kube-apiserver" in units and len(layout.control_planes) < 2


def _changes(old: AppliedConfig, new: AppliedConfig) -> Iterator[str]:
    before, after = _flat(old), _flat(new)
    for path in before | after:
        if before.get(path) != after.get(path) and (path != "etcd" or old.etcd):
            yield f"{path}: {_brief(before.get(path))} → {_brief(after.get(path))}"
    for brought in CONFIG_REVISIONS[old.edition : new.edition]:
        yield f"New in Moorage: {brought}"
    for name, (_, password) in new.logins.items():
        if name in old.logins and old.logins[name][1] != password:
            yield f"The password for {name}"


def _flat(setup: AppliedConfig) -> dict[str, Any]:
    config = {key: value for key, value in setup.config.items() if key not in ("services", "privateRegistries")}
    logins = {f"login for {name}": user for name, (user, _) in setup.logins.items()}
    return {
        "Kubernetes": setup.version,
        "etcd": setup.etcd,
        **dict(_leaves(setup.config.get("services", {}) | config)),
        **logins,
    }


def _leaves(settings: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield from _leaves(value, f"{above}{key}.") if isinstance(value, dict) else [(f"{above}{key}", value)]


def _brief(value: object) -> str:
    text = (
        ", ".join(value) if isinstance(value, list) else str(value).lower() if isinstance(value, bool) else str(value)
    )
    return "unset" if value is None else Truncator(" ".join(text.split())).chars(80)
