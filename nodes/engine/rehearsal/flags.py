"""Turns the flags of a cluster's etcd and API server into those of a copy that runs alone, with no network."""

from collections.abc import Collection, Mapping

from nodes.engine.components import user_flags

ETCD_CLIENT, ETCD_PEER = "https://127.0.0.1:2379", "https://127.0.0.1:2380"
MEMBER = {
    "name": "rehearsal",
    "data-dir": "data",
    "initial-cluster": f"rehearsal={ETCD_PEER}",
    "initial-advertise-peer-urls": ETCD_PEER,
}
#: These name other servers, which the copy cannot reach. Their kubeconfigs could also name a program to run.
OF_OTHER_SERVERS = (
    *("authentication-token-webhook-config-file", "authorization-webhook-config-file", "authorization-config"),
    *("audit-webhook-config-file", "admission-control-config-file", "egress-selector-config-file"),
    *("tracing-config-file", "etcd-servers-overrides", "listen-metrics-urls"),
)
#: These call pods, or need the admission settings that are left out.
SKIPPED_PLUGINS = ("MutatingAdmissionWebhook", "ValidatingAdmissionWebhook", "ImagePolicyWebhook", "EventRateLimit")


def left_out(flags: Mapping[str, str], files: Collection[str]) -> list[str]:
    """Return the flags that the copy starts without: also those that name a path which only the hosts have."""
    return [
        name
        for name, value in flags.items()
        if name in OF_OTHER_SERVERS or (_is_path(name, value) and value.partition(",")[0] not in files)
    ]


def of_etcd(flags: Mapping[str, str], files: Collection[str]) -> dict[str, str]:
    urls = {"listen-client-urls": ETCD_CLIENT, "advertise-client-urls": ETCD_CLIENT, "listen-peer-urls": ETCD_PEER}
    return _usable(flags, files) | MEMBER | urls


def of_api_server(flags: Mapping[str, str], files: Collection[str]) -> dict[str, str]:
    enabled = user_flags.items(flags.get("enable-admission-plugins", ""))
    disabled = user_flags.items(flags.get("disable-admission-plugins", ""))
    return _usable(flags, files) | {
        "etcd-servers": ETCD_CLIENT,
        "bind-address": "127.0.0.1",
        "authorization-mode": "RBAC",
        "enable-admission-plugins": ",".join(name for name in enabled if name not in SKIPPED_PLUGINS),
        "disable-admission-plugins": ",".join([*disabled, *SKIPPED_PLUGINS]),
        "watch-cache": "false",  # so that each list decodes what etcd holds
    }


def as_arguments(flags: Mapping[str, str]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]


def _is_path(name: str, value: str) -> bool:
    return name.endswith(("file", "path", "dir")) or (value.startswith("/") and name != "etcd-prefix")


def _usable(flags: Mapping[str, str], files: Collection[str]) -> dict[str, str]:
    dropped = left_out(flags, files)
    return {name: value for name, value in flags.items() if name not in dropped}
