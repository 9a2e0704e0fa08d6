"""CoreDNS's Corefile, and the ConfigMap keys in which users extend it."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from clusters.values.rke import Dns
from clusters.values.rke_types import MAX_NAMESERVERS
from nodes.engine.topology.layout import Layout

PORT = 53
#: Before the hardened config revision.
EARLIER_PORT = 1053
FOLDER = "/etc/coredns"
#: Where the pod sees the `forward` line that its host keeps current.
RESOLVERS = "/etc/resolvers"
#: ConfigMap keys with these suffixes belong to the user: whole server blocks, and lines for the main block.
ZONES, LINES = ".server", ".override"
BACKUP_KEY = "Corefile.replaced"


def port(layout: Layout) -> int:
    return PORT if layout.is_hardened else EARLIER_PORT


def text(layout: Layout) -> str:
    dns, has_imports = layout.config.dns or Dns.restore({}), layout.has_dns_imports
    records = [f"    {address} {name}" for name, address in sorted((dns.hosts or {}).items())]
    hosts = ["hosts /dev/null {", *records, "    ttl 30", "    fallthrough", "}"] if records else []
    lines = [
        "errors",
        "health :8080",
        "ready :8181",
        f"kubernetes {layout.addressing.domain} in-addr.arpa ip6.arpa {{",
        "    pods insecure" if layout.is_hardened else "",
        "    fallthrough in-addr.arpa ip6.arpa",
        "}",
        *hosts,
        f"import {FOLDER}/*{LINES}" if has_imports else "",
        _forward(layout, dns),
        "cache 5",
        "loadbalance",
        "reload 10s" if layout.is_hardened else "reload",
    ]
    blocks = [_block(f".:{port(layout)}", lines)]
    for zone, servers in sorted((dns.stub_zones or {}).items()):
        blocks.append(_block(f"{zone}:{port(layout)}", ["errors", *hosts, f"forward . {' '.join(servers)}", "cache 5"]))
    if has_imports:
        blocks.append(f"import {FOLDER}/*{ZONES}\n")
    return "".join(blocks)


def _forward(layout: Layout, dns: Dns) -> str:
    if layout.is_hardened and not dns.upstreams:
        return f"import {RESOLVERS}/*.conf"
    hosts = layout.workers or layout.control_planes
    servers = dns.upstreams or sorted({server for host in hosts for server in host.facts.nameservers})[:MAX_NAMESERVERS]
    return f"forward . {' '.join(servers)}" if servers else ""


def _block(header: str, lines: list[str]) -> str:
    return f"{header} {{\n" + "".join(f"    {line}\n" for line in lines if line) + "}\n"


def settings_in(corefile: str, resolvers: Collection[str]) -> dict[str, Any]:
    """Read `rkeConfig.dns` back from what `text` wrote. `resolvers` are those of the hosts."""
    zones = {}
    for zone, block in re.findall(r"^(\S+):[0-9]+ \{\n(.*?)^\}", corefile, re.M | re.S):
        zones[zone] = " ".join(re.findall(r"^ +forward \. (.+)$", block, re.M)).split()
    upstreams = zones.pop(".", [])
    hosts = {name: address for address, name in re.findall(r"^ {8}([0-9.]+) (\S+)$", corefile, re.M)}
    settings = {"upstreams": [] if set(upstreams) <= set(resolvers) else upstreams, "stubZones": zones, "hosts": hosts}
    return {key: value for key, value in settings.items() if value}


def zones_on_new_port(keys: Mapping[str, str]) -> dict[str, str]:
    """Return the user's zones that name the earlier port, rewritten for the current one."""
    moved: dict[str, str] = {}
    for key, zones in keys.items():
        for header, block in _server_blocks(zones).items() if key.endswith(ZONES) else ():
            new_header = re.sub(rf":{EARLIER_PORT}\b", f":{PORT}", header)
            if new_header != header:
                first_line = block.partition("\n")[0]
                moved[key] = moved.get(key, zones).replace(first_line, first_line.replace(header, new_header, 1), 1)
    return moved


def preserved_keys(edited: str, present: Mapping[str, str]) -> dict[str, str]:
    """Return the ConfigMap keys that preserve an edited Corefile: a backup, and one key for each added zone."""
    saved = {BACKUP_KEY: edited}
    blocks = _server_blocks(edited)
    if any(header.startswith("(") for header in blocks):  # a snippet, which the zones may depend on
        return saved
    existing = {header for key, text in present.items() if key.endswith(ZONES) for header in _server_blocks(text)}
    for header, block in blocks.items():
        name = re.sub(r"[^a-z0-9.]+", "-", header.lower()).strip("-.")[:100]
        is_main = re.search(rf"(^|[\s,/])\.:({PORT}|{EARLIER_PORT})\b", header)
        if name and not (is_main or header in existing or f"{name}{ZONES}" in {*present, *saved}):
            saved[f"{name}{ZONES}"] = block
    return saved


def _server_blocks(text: str) -> dict[str, str]:
    """Return each server block, keyed by the text before its opening brace."""
    blocks: dict[str, str] = {}
    depth, lines = 0, list[str]()
    for line in text.splitlines():
        code = line.partition("#")[0]
        if depth or "{" in code.split():
            lines.append(line)
            depth += code.split().count("{") - code.split().count("}")
            if depth <= 0:
                blocks[lines[0].partition("{")[0].strip()] = "\n".join(lines) + "\n"
                depth, lines = 0, []
    return blocks
