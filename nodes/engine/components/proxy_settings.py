"""Translates kube-proxy's `extraArgs` into its config file, because it ignores most flags once it has that file."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from typing import Any

from nodes.values.runtime.options import put

from . import user_flags

DEFAULT_MODE = "nftables"
MODES = (DEFAULT_MODE, "iptables", "ipvs")
LOCAL_MODES = ("ClusterCIDR", "NodeCIDR", "BridgeInterface", "InterfaceNamePrefix")
#: The flags that kube-proxy reads from its command line even when it has a config file.
COMMAND_LINE_FLAGS = (
    *("v", "vmodule", "logging-format", "log-flush-frequency", "master", "boot-id-file", "machine-id-file"),
    *(f"log-{format}-{name}" for format in ("json", "text") for name in ("info-buffer-size", "split-stream")),
)


def _integer(text: str) -> int:
    if not re.fullmatch(r"-?[0-9]{1,9}", text):
        raise ValueError("a whole number")
    return int(text)


def _number(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})?", text):
        raise ValueError("a number")
    return float(text)


def _duration(text: str) -> str:
    if not re.fullmatch(r"0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+", text):
        raise ValueError("a duration, such as 30s")
    return text


def _text(text: str) -> str:
    if not text:
        raise ValueError("a value")
    return text


def _address(text: str) -> str:
    with suppress(ValueError):
        return str(ip_address(text))
    raise ValueError("an IP address")


def _listener(text: str) -> str:
    address, _, port = text.rpartition(":")
    with suppress(ValueError):
        if port.isdecimal() and int(port) < 65536 and ip_address(address.strip("[]")):
            return text
    with suppress(ValueError):
        return str(ip_address(text))  # kube-proxy adds the default port
    raise ValueError("an address and a port, such as 0.0.0.0:10249")


def _ranges(text: str) -> list[str]:
    with suppress(ValueError):
        if all("/" in item and ip_network(item, strict=False) for item in user_flags.items(text)) and text:
            return user_flags.items(text)
    raise ValueError("ranges with commas between, such as 10.0.0.0/8")


def _node_ranges(text: str) -> list[str]:
    return [text] if text == "primary" else _ranges(text)


def _one_of(*allowed: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text not in allowed:
            raise ValueError(f"one of {', '.join(allowed)}")
        return text

    return read


#: Each flag's key in the file, and its parser. {rules} and {sync} stand for the sections that the proxy mode reads.
SETTINGS: dict[str, tuple[str, Callable[[str], Any]]] = {
    "bind-address": ("bindAddress", _address),
    "bind-address-hard-fail": ("bindAddressHardFail", user_flags.boolean),
    "cluster-cidr": ("clusterCIDR", lambda text: ",".join(_ranges(text))),
    "config-sync-period": ("configSyncPeriod", _duration),
    "conntrack-max-per-core": ("conntrack.maxPerCore", _integer),
    "conntrack-min": ("conntrack.min", _integer),
    "conntrack-tcp-be-liberal": ("conntrack.tcpBeLiberal", user_flags.boolean),
    "conntrack-tcp-timeout-close-wait": ("conntrack.tcpCloseWaitTimeout", _duration),
    "conntrack-tcp-timeout-established": ("conntrack.tcpEstablishedTimeout", _duration),
    "conntrack-udp-timeout": ("conntrack.udpTimeout", _duration),
    "conntrack-udp-timeout-stream": ("conntrack.udpStreamTimeout", _duration),
    "detect-local-mode": ("detectLocalMode", _one_of(*LOCAL_MODES)),
    "feature-gates": ("featureGates", user_flags.feature_gates),
    "healthz-bind-address": ("healthzBindAddress", _listener),
    "iptables-localhost-nodeports": ("iptables.localhostNodePorts", user_flags.boolean),
    "iptables-masquerade-bit": ("{rules}.masqueradeBit", _integer),
    "iptables-min-sync-period": ("{sync}.minSyncPeriod", _duration),
    "iptables-sync-period": ("{sync}.syncPeriod", _duration),
    "ipvs-exclude-cidrs": ("ipvs.excludeCIDRs", _ranges),
    "ipvs-min-sync-period": ("ipvs.minSyncPeriod", _duration),
    "ipvs-scheduler": ("ipvs.scheduler", _text),
    "ipvs-strict-arp": ("ipvs.strictARP", user_flags.boolean),
    "ipvs-sync-period": ("ipvs.syncPeriod", _duration),
    "ipvs-tcp-timeout": ("ipvs.tcpTimeout", _duration),
    "ipvs-tcpfin-timeout": ("ipvs.tcpFinTimeout", _duration),
    "ipvs-udp-timeout": ("ipvs.udpTimeout", _duration),
    "kube-api-burst": ("clientConnection.burst", _integer),
    "kube-api-content-type": ("clientConnection.contentType", _text),
    "kube-api-qps": ("clientConnection.qps", _number),
    "masquerade-all": ("{rules}.masqueradeAll", user_flags.boolean),
    "metrics-bind-address": ("metricsBindAddress", _listener),
    "nodeport-addresses": ("nodePortAddresses", _node_ranges),
    "oom-score-adj": ("oomScoreAdj", _integer),
    "pod-bridge-interface": ("detectLocal.bridgeInterface", _text),
    "pod-interface-name-prefix": ("detectLocal.interfaceNamePrefix", _text),
    "profiling": ("enableProfiling", user_flags.boolean),
    "proxy-mode": ("mode", _one_of(*MODES)),
    "show-hidden-metrics-for-version": ("showHiddenMetricsForVersion", _text),
}
#: Flags that take effect only while another flag has one of these values.
REQUIRED_FLAG: dict[str, tuple[str, tuple[str, ...]]] = {
    **{flag: ("proxy-mode", ("ipvs",)) for flag in SETTINGS if flag.startswith("ipvs-")},
    "iptables-localhost-nodeports": ("proxy-mode", ("iptables",)),
    "iptables-min-sync-period": ("proxy-mode", ("nftables", "iptables")),
    "iptables-sync-period": ("proxy-mode", ("nftables", "iptables")),
    "pod-bridge-interface": ("detect-local-mode", ("BridgeInterface",)),
    "pod-interface-name-prefix": ("detect-local-mode", ("InterfaceNamePrefix",)),
}


def programs(given: Mapping[str, str]) -> tuple[str, ...]:
    """Return the programs that kube-proxy's mode needs, beside nft."""
    return {"iptables": ("iptables",), "ipvs": ("iptables", "ipset")}.get(given.get("proxy-mode", ""), ())


def refusals(given: Mapping[str, str]) -> dict[str, str]:
    """Return, for each flag that would have no effect, the reason."""
    problems, in_effect = {}, {"proxy-mode": DEFAULT_MODE, **given}
    for flag, text in given.items():
        if flag in COMMAND_LINE_FLAGS:
            continue
        if flag not in SETTINGS:
            suggestion = user_flags.suggestion(flag, [*SETTINGS, *COMMAND_LINE_FLAGS])
            problems[flag] = f"kube-proxy has no setting for --{flag}.{suggestion}"
            continue
        try:
            SETTINGS[flag][1](text)
        except ValueError as expected:
            problems[flag] = f"--{flag} takes {expected}."
        other, values = REQUIRED_FLAG.get(flag, ("", ()))
        if other and in_effect.get(other) not in values:
            problems[flag] = f"--{flag} acts only with --{other}={values[-1]}."
    return problems


def add_to(config: dict[str, Any], given: Mapping[str, str]) -> None:
    """Add the flags to the config. Refused flags are skipped, since an older cluster may still have them."""
    refused = refusals(given)
    usable = {flag: text for flag, text in given.items() if flag in SETTINGS and flag not in refused}
    mode = usable.get("proxy-mode", DEFAULT_MODE)
    for flag, text in usable.items():
        template, read = SETTINGS[flag]
        path = template.format(sync=mode, rules="iptables" if mode == "ipvs" else mode)
        put(config, tuple(path.split(".")), read(text))
