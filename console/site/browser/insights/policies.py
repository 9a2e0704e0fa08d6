"""What a NetworkPolicy allows, in words."""

from console.site.browser.client import Client
from console.site.browser.discovery import PODS
from console.site.workloads.objects import Object, selector_text
from tenancy.models.networks import isolation_by_cluster

from .base import MAX_ROWS, Insight

#: For each direction: its title, its rules' key, and their peers' key.
DIRECTIONS = {"Ingress": ("Incoming", "ingress", "from"), "Egress": ("Outgoing", "egress", "to")}


def of_policy(client: Client, obj: Object, events: list[Object]) -> Insight:
    spec, cluster = obj["spec"], client.scope.cluster
    selector = selector_text(spec.get("podSelector", {}))
    listing = client.listing(PODS, only_metadata=True, labelSelector=selector)
    directions = []
    for name, (title, key, peers) in DIRECTIONS.items():
        rules = [_rule(rule, peers) for rule in spec.get(key) or ()]
        directions.append({"title": title, "is_limited": name in spec.get("policyTypes", ()), "rules": rules})
    notes = []
    enforced = isolation_by_cluster(cluster.tenant_id, [cluster.name])[cluster.name]
    if not enforced.status:
        notes.append(("off" if enforced.status is None else "bad", enforced.message))
    facts = {
        "selector": selector,
        "pods": [pod["metadata"]["name"] for pod in listing.items[:MAX_ROWS]],
        "has_more_pods": len(listing.items) > MAX_ROWS,
        "directions": directions,
    }
    return Insight("policy", facts, notes=notes)


def _rule(rule: Object, peers_key: str) -> str:
    peers = ", or ".join(map(_peer, rule.get(peers_key) or ())) or "anywhere"
    ports = ", ".join(map(_port, rule.get("ports") or ())) or "any port"
    return f"{peers_key.capitalize()} {peers}, on {ports}"


def _peer(peer: Object) -> str:
    if block := peer.get("ipBlock"):
        return block["cidr"] + (f" except {', '.join(block['except'])}" if block.get("except") else "")
    labels, namespaces = selector_text(peer.get("podSelector", {})), selector_text(peer.get("namespaceSelector", {}))
    where = "this namespace"
    if "namespaceSelector" in peer:
        where = f"namespaces with {namespaces}" if namespaces else "any namespace"
    return f"pods with {labels} in {where}" if labels else f"all pods in {where}"


def _port(port: Object) -> str:
    protocol = port.get("protocol", "TCP")
    if "port" not in port:
        return f"any {protocol} port"
    return f"{protocol} {port['port']}" + (f" to {port['endPort']}" if "endPort" in port else "")
