"""Which `extraArgs` and `extraEnv` are refused: those that break what Moorage relies on, and those that do nothing."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from clusters.values.rke import RKEConfig, Service

from .components import control_plane, flags, proxy_settings

#: Flags that other hosts, backups or the stored data depend on.
OWN_FLAGS = {
    "etcd": (
        *("name", "data-dir", "wal-dir", "config-file", "force-new-cluster", "initial-cluster*", "*advertise-*-urls"),
        *("listen-client-urls", "listen-peer-urls", "*cert-file", "*key-file", "*trusted-ca-file"),
    ),
    "kubeAPI": (
        *("advertise-address", "secure-port", "service-cluster-ip-range", "encryption-provider-config"),
        *("etcd-servers", "etcd-prefix", "etcd-*file", "tls-cert-file", "tls-private-key-file", "client-ca-file"),
    ),
    "kubeController": ("kubeconfig", "cluster-cidr", "service-cluster-ip-range", "allocate-node-cidrs"),
    "scheduler": ("kubeconfig",),
    "kubelet": ("config", "kubeconfig", "hostname-override", "node-ip", "container-runtime-endpoint"),
    "kubeproxy": ("config", "kubeconfig", "hostname-override"),
}
#: By service and flag, why it would do nothing.
WITHOUT_EFFECT = {
    "kubeController": {"node-cidr-mask-size*": "Moorage gives each node a /24 itself"},
    "kubelet": {
        "pod-infra-container-image": "containerd chooses that image. Set infraContainerImage instead",
        "pod-cidr": "Moorage gives each node its range",
    },
}
#: A kubelet reads these only as its node first registers. With each, the pool's field that reaches every node.
AT_REGISTRATION = {"node-labels": "nodeLabels", "register-with-taints": "nodeTaints"}
#: The scheduler drops these once it has a settings file.
SCHEDULER_FILE_FLAGS = ("profiling", "contention-profiling", "kube-api-qps", "kube-api-burst", "kube-api-content-type")


def refusals(config: RKEConfig, before: RKEConfig | None, *, etcd: str, is_built: bool) -> Iterator[tuple[str, str]]:
    """Each field below `services`, with why. What a cluster has already never stands in the way of another edit."""
    earlier = dict(before.services.by_key()) if before else {}
    for key, service in config.services.by_key():
        old = earlier.get(key) or Service()
        given, had = flags.of(service), flags.of(old)
        tolerated = _of_flags(key, had, etcd, is_built)
        for flag, why in _of_flags(key, given, etcd, is_built).items():
            if flag not in tolerated or had[flag] != given[flag]:
                yield f"{key}.extraArgs", why
        if len(given) < len(service.extra_args or ()) and service.extra_args != old.extra_args:
            yield f"{key}.extraArgs", "A flag is given twice, once with an underscore for a hyphen."
        for entry in service.extra_env or ():
            # etcd reads each flag from the environment too.
            name = entry.partition("=")[0]
            flag = name.removeprefix("ETCD_").lower().replace("_", "-")
            if key == "etcd" and name.startswith("ETCD_") and _is_own(key, flag) and entry not in (old.extra_env or ()):
                yield f"{key}.extraEnv", f"{name} stands for --{flag}, which Moorage relies on."


def _is_own(key: str, flag: str) -> bool:
    return any(fnmatchcase(flag, pattern) for pattern in OWN_FLAGS[key])


def _of_flags(key: str, given: dict[str, str], etcd: str, is_built: bool) -> dict[str, str]:
    found = proxy_settings.refusals(given) if key == "kubeproxy" else {}
    for flag, text in given.items():
        if _is_own(key, flag):
            found[flag] = f"Moorage sets --{flag} itself, and relies on it."
        for pattern, why in WITHOUT_EFFECT.get(key, {}).items():
            if fnmatchcase(flag, pattern):
                found[flag] = f"--{flag} has no effect: {why}."
        if key == "kubelet" and is_built and (field := AT_REGISTRATION.get(flag)):
            found[flag] = f"--{flag} has no effect on nodes that have joined. Set a pool's {field} instead."
        if key == "scheduler" and "config" in given and flag in SCHEDULER_FILE_FLAGS:
            found[flag] = f"--{flag} has no effect beside --config. Put it in that file."
        if key == "kubeAPI" and flag == "feature-gates" and (why := _against_gates(text, etcd)):
            found[flag] = why
    return found


def _against_gates(text: str, etcd: str) -> str:
    try:
        gates = flags.feature_gates(text)
    except ValueError as wanted:
        return f"--feature-gates takes {wanted}."
    if (gates.get("WatchList") or gates.get("kube:WatchList")) and etcd and not control_plane.supports_watch_list(etcd):
        return f"WatchList breaks watches on etcd {etcd}, which this cluster runs."
    return ""
