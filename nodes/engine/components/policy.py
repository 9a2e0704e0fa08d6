"""kube-router's policy controller, with its nftables back end, so that a host needs neither iptables nor ipset."""

from pathlib import Path

from clusters.pki.certificates import Request
from nodes.engine.topology.layout import Host, Layout
from nodes.host_paths import CONFIG, PKI

from . import network, user_flags
from .base import QUICK_FAILOVER, RESTARTS, UNITS, Component, kubeconfig_file, kubeconfig_path, quote, unit_file

UNIT = "moorage-policy"
USER = "moorage:network-policy"
TABLE = "ip kube-router-filter-ipv4"
#: The set of the local pods whose rules have been written, and the script that fills it.
PROTECTED_PODS, GATE = "moorage-guarded", f"{CONFIG}/policy.sh"
RULES = f"{CONFIG}/policy.nft"
NODE_PORTS = "30000-32767"
# Traffic between two pods of one host passes the rules only with this.
BRIDGE_SETTING = "/proc/sys/net/bridge/bridge-nf-call-iptables"
HAS_SYNCED = f"nft list chain {TABLE} KUBE-ROUTER-FORWARD 2>/dev/null | grep -q jump && echo yes || true"
REMOVE = f"""
systemctl disable --quiet --now {UNIT} 2>/dev/null || true
rm -f {UNITS}/{UNIT}.service {RULES} {GATE} {kubeconfig_path(UNIT)} {PKI}/{UNIT}.crt {PKI}/{UNIT}.key
systemctl daemon-reload
nft delete table {TABLE} 2>/dev/null || true
"""


def controller(layout: Layout, host: Host) -> Component:
    binary = layout.binary("kube-router", host)
    flags = {
        "run-router": "false",
        "run-service-proxy": "false",
        "run-firewall": "true",
        "use-nftables-for-netpol": "true",
        # Otherwise a new pod is open to everyone until its rules are written.
        "netpol-default-deny": "true",
        "kubeconfig": kubeconfig_path(UNIT),
        "hostname-override": host.name,
        "service-cluster-ip-range": layout.addressing.services,
        "service-node-port-range": node_ports(layout),
        "health-addr": "127.0.0.1",
        "cache-sync-timeout": "20s",
    }
    words = [binary.target, *(f"--{name}={value}" for name, value in flags.items())]
    order = [f"After={network.UNIT}.service nftables.service", "Before=kubelet.service"]
    start = [f"ExecStartPre=nft -f {RULES}", "ExecStart=" + " \\\n  ".join(map(quote, words))]
    start.append(f"ExecStartPost=sh -c 'sh {GATE} &'")
    files = unit_file(UNIT, "NetworkPolicy controller", order, *start, QUICK_FAILOVER, *RESTARTS)
    files |= kubeconfig_file(layout, UNIT) | {
        RULES: _hold_new_pods(host),
        GATE: Path(__file__).with_suffix(".sh").read_text(),
    }
    return Component(
        UNIT,
        files,
        {f"{PKI}/{UNIT}": ("kubernetes", Request(USER))},
        (binary,),
        preparation=f"""[ -e {BRIDGE_SETTING} ] || {{
            echo "The kernel lacks br_netfilter. Load it, or set the cluster's defaults.networkPolicy to false." >&2
            exit 1
        }}\n""",
    )


def node_ports(layout: Layout) -> str:
    return user_flags.of(layout.config.services.kube_api).get("service-node-port-range", NODE_PORTS)


def _hold_new_pods(host: Host) -> str:
    """kube-router rejects the connections of a pod that it has yet to protect. Dropped ones are retried instead."""
    outbound, inbound = (
        f"ct state new ip {side} {host.pod_cidr} ip {side} != @{PROTECTED_PODS} fib {side} type != local drop"
        for side in ("saddr", "daddr")
    )
    return f"""add table {TABLE}
add set {TABLE} {PROTECTED_PODS} {{ type ipv4_addr; }}
add chain {TABLE} moorage-forward {{ type filter hook forward priority filter - 1; }}
add chain {TABLE} moorage-input {{ type filter hook input priority filter - 1; }}
flush chain {TABLE} moorage-forward
flush chain {TABLE} moorage-input
add rule {TABLE} moorage-forward {outbound}
add rule {TABLE} moorage-forward {inbound}
add rule {TABLE} moorage-input {outbound}
"""
