"""CoreDNS's Corefile, and the ConfigMap keys in which users extend it."""

import re
from collections.abc import Mapping

from nodes.engine.topology.layout import Layout

# Above 1024, so that CoreDNS needs no privileges.
PORT = 1053
FOLDER = "/etc/coredns"
#: ConfigMap keys with these suffixes belong to the user: whole server blocks, and lines for the main block.
ZONES, LINES = ".server", ".override"
BACKUP_KEY = "Corefile.replaced"


def text(layout: Layout) -> str:
    hosts = layout.workers or layout.control_planes
    upstreams = sorted({server for host in hosts for server in host.facts.nameservers})[:15]
    has_imports = layout.has_dns_imports
    lines = [
        "errors",
        "health :8080",
        "ready :8181",
        f"kubernetes {layout.addressing.domain} in-addr.arpa ip6.arpa {{",
        "    fallthrough in-addr.arpa ip6.arpa",
        "}",
        f"import {FOLDER}/*{LINES}" if has_imports else "",
        f"forward . {' '.join(upstreams)}" if upstreams else "",
        "cache 5",
        "loadbalance",
        "reload",
    ]
    main = f".:{PORT} {{\n" + "".join(f"    {line}\n" for line in lines if line) + "}\n"
    return f"{main}import {FOLDER}/*{ZONES}\n" if has_imports else main


def preserved_keys(edited: str, present: Mapping[str, str]) -> dict[str, str]:
    """Return the ConfigMap keys that preserve an edited Corefile: a backup, and one key for each added zone."""
    saved = {BACKUP_KEY: edited}
    blocks = _server_blocks(edited)
    if any(header.startswith("(") for header in blocks):  # a snippet, which the zones may depend on
        return saved
    existing = {header for key, text in present.items() if key.endswith(ZONES) for header in _server_blocks(text)}
    for header, block in blocks.items():
        name = re.sub(r"[^a-z0-9.]+", "-", header.lower()).strip("-.")[:100]
        is_main = re.search(rf"(^|[\s,/])\.:{PORT}\b", header)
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
