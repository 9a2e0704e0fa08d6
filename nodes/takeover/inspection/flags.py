"""Turns each program's flags, environment and files into its `extraArgs`, `extraEnv` and `files`."""

import re
from collections import Counter
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from nodes.engine.components import user_flags
from nodes.engine.components.base import kubeconfig_path
from nodes.engine.topology.keys import ClusterKeys
from nodes.host_paths import SERVICE_FILES, authority_path

from .found import Found
from .keys import certificates_in
from .survey import API, CONTROLLER, ETCD, KUBELET, OUTPUT_FLAGS, PROXY, SCHEDULER, Process, references

_CLIENT = ("*kubeconfig", "tls-cert-file", "tls-private-key-file", "client-ca-file", "requestheader-client-ca-file")
#: The flags that Moorage's own settings stand in for. `checks` sees that they mean the same.
REPLACED = {
    ETCD: (
        *("name", "data-dir", "initial-cluster*", "*advertise-*-urls", "listen-client-urls", "listen-peer-urls"),
        *("cert-file", "key-file", "peer-cert-file", "peer-key-file", "*trusted-ca-file", "*client-cert-auth"),
    ),
    API: (
        *("advertise-address", "secure-port", "service-cluster-ip-range", "encryption-provider-config", "etcd-prefix"),
        *("etcd-servers", "etcd-*file", "kubelet-client-*", "kubelet-certificate-authority", "proxy-client-*-file"),
        *("service-account-key-file", "service-account-signing-key-file", "kubelet-preferred-address-types", *_CLIENT),
    ),
    CONTROLLER: (
        *("cluster-signing-cert-file", "cluster-signing-key-file", "service-account-private-key-file", *_CLIENT),
        *("cluster-cidr", "service-cluster-ip-range", "allocate-node-cidrs", "node-cidr-mask-size*"),
    ),
    SCHEDULER: _CLIENT,
    KUBELET: (
        *("config", "hostname-override", "node-ip", "container-runtime-endpoint", "pod-infra-container-image"),
        *("root-dir", "rotate-certificates", "rotate-server-certificates", "node-labels", "register-with-taints"),
        *_CLIENT,
    ),
    PROXY: ("config", "kubeconfig", "hostname-override"),
}
#: What a flag means where it is absent, if Moorage would set it otherwise and someone may rely on that.
WHEN_ABSENT = {
    API: {"anonymous-auth": "true", "allow-privileged": "false", "authorization-mode": "AlwaysAllow"},
    CONTROLLER: {"bind-address": "0.0.0.0", "use-service-account-credentials": "false"},
    SCHEDULER: {"bind-address": "0.0.0.0"},
}
#: Given twice, these add up. Of any other flag's values, a program takes the last, or keeps them apart.
LISTS = ("*admission-plugins", "feature-gates", "runtime-config", "api-audiences", "*cipher-suites", "controllers")
#: The variables that an image, systemd or the old tool sets.
AMBIENT = (
    *("PATH", "HOME", "HOSTNAME", "USER", "LOGNAME", "SHELL", "TERM", "PWD", "OLDPWD", "SHLVL", "_", "LANG*", "LC_*"),
    *("INVOCATION_ID", "JOURNAL_STREAM", "NOTIFY_SOCKET", "SYSTEMD_*", "MEMORY_PRESSURE_*", "*_DIRECTORY", "container"),
    *("KUBELET_*ARGS", "DAEMON_ARGS", "NODE_NAME", "RKE_*", "CRIDOCKERD_*", "ETCD_*", "ETCDCTL_*", "HTTP2_*_SECONDS"),
    *("SSL_CERT_FILE", "DEBIAN_FRONTEND", "*_SERVICE_HOST", "*_SERVICE_PORT*", "*_PORT", "*_PORT_*_[TU][CD]P*"),
)
WITH_FILES = (API, CONTROLLER, SCHEDULER)


def is_replaced(unit: str, flag: str) -> bool:
    return _matches(flag, REPLACED[unit])


def service(found: Found, unit: str, keys: ClusterKeys, per_host: Mapping[str, dict[str, str]]) -> dict[str, Any]:
    """Return a service's settings. `per_host` has each host's flags, without those that others have read."""
    settings = {}
    for host, process in found.running(unit):
        flags, files = _with_files(found, process, per_host[host.name], keys)
        variables = {name: text for name, text in process.environment.items() if not _matches(name, AMBIENT)}
        settings[host.name] = {"extraArgs": flags, "extraEnv": variables, "files": files}
    titles = {"extraArgs": "The flag --{}", "extraEnv": "The variable {}", "files": "The file {}"}
    common = {}
    for key, title in titles.items():
        values = {name: each[key] for name, each in settings.items()}
        common[key] = _common(found, values, f"{title} of {unit}")
    return {key: value for key, value in common.items() if value}


def carried(found: Found, process: Process, host: str) -> dict[str, str]:
    """Return the flags of a process for which Moorage has nothing of its own."""
    unit, flags = process.name, WHEN_ABSENT.get(process.name, {}) | process.flags
    for flag, count in Counter(name for name, _ in process.pairs).items():
        values = list(dict.fromkeys(value for name, value in process.pairs if name == flag))
        if count > 1 and _matches(flag, LISTS):
            flags[flag] = ",".join(values)
        elif len(values) > 1 and not is_replaced(unit, flag):
            found.report.block(f"{unit} is given --{flag} more than once.", "Give it one value.", host)
    kept = {flag: value for flag, value in flags.items() if not is_replaced(unit, flag)}
    if not kept.get("cloud-provider"):  # RKE gives it empty, and later API servers do not know it
        kept.pop("cloud-provider", None)
    return {flag: _for_moorages_certificates(flag, value) for flag, value in kept.items()}


def _matches(name: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _for_moorages_certificates(flag: str, value: str) -> str:
    items = user_flags.items(value)
    if flag.endswith("cipher-suites") and "_ECDSA_" not in value:  # a rotation brings ECDSA keys
        items += [item.replace("_RSA_", "_ECDSA_") for item in items if re.match(r"TLS_ECDHE_RSA_WITH_(AES|CHA)", item)]
    elif flag == "requestheader-allowed-names" and items:
        items = list(dict.fromkeys([*items, "front-proxy-client"]))
    else:
        return value
    return ",".join(items)


def _with_files(
    found: Found, process: Process, flags: dict[str, str], keys: ClusterKeys
) -> tuple[dict[str, str], dict[str, str]]:
    """Return the flags with the new paths of the files that they name, and those files by name."""
    unit, files = process.name, dict[str, str]()
    moved = {process.flags.get(flag, ""): kubeconfig_path(unit) for flag in process.flags if "kubeconfig" in flag}
    for name, pair in reversed(keys.authorities.items()):
        own = certificates_in(pair.certificate)
        moved |= {path: authority_path(name) for path, text in process.files.items() if certificates_in(text) == own}

    def move(path: str) -> str:
        if path not in moved:
            name = re.sub(r"[^-\w.]", "-", PurePosixPath(path).name, flags=re.A).lstrip("-.") or "file"
            name = f"{len(files)}-{name}" if name in files else name
            moved[path], files[name] = f"{SERVICE_FILES}/{unit}/{name}", ""
            text = process.files[path]
            for word, other in references(path, text).items():
                if other in process.files:
                    text = re.sub(rf"(?<![-\w./]){re.escape(word)}(?![-\w./])", move(other), text)
            files[name] = text
        return moved[path]

    result = dict(flags)
    for flag, value in flags.items():
        if value in process.files and flag not in OUTPUT_FLAGS:
            if unit in WITH_FILES or value in moved:
                result[flag] = move(value)
            else:
                found.report.keep(f"--{flag} of {unit} names {value}. Put that file on each host that you add.")
        elif unit in WITH_FILES and flag not in OUTPUT_FLAGS and re.search(r"(^|[,:])/\w", value):
            found.report.keep(f"--{flag} of {unit} is {value}. Each control-plane host must have what it names.")
    return result, files


def _common(found: Found, per_host: Mapping[str, dict[str, str]], title: str) -> dict[str, str]:
    """Moorage gives every host the same, so what differs blocks."""
    common = {}
    for name in dict.fromkeys(name for values in per_host.values() for name in values):
        usual = Counter(values.get(name) for values in per_host.values()).most_common(1)[0][0]
        for host, values in per_host.items():
            if values.get(name) != usual:
                remedy = "Make it the same on all hosts. For an address to listen on, use 0.0.0.0."
                found.report.block(f"{title.format(name)} differs between the hosts.", remedy, host)
        if usual is not None:
            common[name] = usual
    return common
