"""What a takeover starts from: SSH access to the hosts, and the files of the tool that built the cluster."""

import json
from typing import Any

from clusters.models import Cluster
from console.core.formats import yaml
from console.core.models import Change
from console.core.values import nested
from console.core.values.problems import Invalid, Problem, no_such
from nodes.models import Node, ReleaseSource
from nodes.releases import sources
from nodes.ssh.settings import CustomConfig
from nodes.values.drain import options

MAX_HOSTS = 500
KEYS = ("sshKey", "passphrase", "sshCert", "sshCredential")
#: The settings of a hop in cluster.yml.
RKE_KEYS = {"address": "address", "port": "port", "user": "user", "ssh_key": "sshKey", "ssh_cert": "sshCert"}
PLACEHOLDER = "host.invalid"


class Request(nested.Settings):
    """As stored. Each of `hosts` is a whole `customConfig`."""

    hosts: list[dict[str, Any]]
    rke_state: dict[str, Any] | None = None
    #: The nodes that cluster.yml lists, by their addresses.
    rke_addresses: list[str] | None = None
    release_source: str = ""
    drain: dict[str, Any] | None = None

    def __repr__(self) -> str:
        return f"Request({len(self.hosts)} hosts)"


def read(cluster: Cluster, given: dict[str, Any]) -> Request:
    """Raises Invalid. Without `hosts`, they are those of cluster.yml or cluster.rkestate, or else the nodes."""
    state, listed = _rke_state(given.get("rkeState", "")), _cluster_yml(given.get("clusterYml", ""))
    defaults = {key: value for key, value in _spelt(given.get("ssh") or {}).items() if value not in (None, "")}
    if "address" in defaults or "hostKeyFingerprint" in defaults:
        raise Invalid(Problem("ssh", "An address or a fingerprint belongs to one host. Give it in hosts."))
    source = given.get("releaseSource", "").strip().lower()
    if source and not sources.location_named(source):
        raise Invalid(Problem("releaseSource", no_such(ReleaseSource.noun(), source)))
    from_files = listed or (_rke_logins(state.get("rkeConfig") or {}) if state else [])
    rows = cluster.nodes.order_by("name").exclude(address="").values_list("address", flat=True)
    hosts = [_spelt(host) for host in given.get("hosts") or ()] or from_files or [{"address": each} for each in rows]
    if not 0 < len(hosts) <= MAX_HOSTS:
        raise Invalid(Problem("hosts", f"Give the addresses of its hosts, which may be at most {MAX_HOSTS}."))
    if not (given.get("hosts") or from_files):
        _require_valid(cluster, {**defaults, "address": PLACEHOLDER}, "ssh")
    logins = [_with_defaults(host, defaults) for host in hosts]
    checked = [_require_valid(cluster, login, f"hosts.{number}") for number, login in enumerate(logins)]
    places = [(login["address"], login["port"]) for login in checked]
    if twice := next((place for place in places if places.count(place) > 1), None):
        raise Invalid(Problem("hosts", f"{twice[0]} is listed twice."))
    addresses = [str(host.get("address")) for host in listed] or None
    values = {"hosts": checked, "rkeState": state, "rkeAddresses": addresses, "releaseSource": source}
    drain = options.parse_overrides(given.get("nodeDrainInput"), "nodeDrainInput")
    return Request.model_validate(values | {"drain": drain})


def node_for(cluster: Cluster, login: dict[str, Any], trusted: bool) -> Node:
    """Return an unsaved node that can sign in to the host. Raises Invalid, as when a stored key is gone."""
    node, change = Node(tenant_id=cluster.tenant_id, cluster=cluster, custom_config=login), Change(None, None)
    node.admit_source(change)
    if change.problems:
        raise Invalid(*change.problems)
    node.trusted = trusted
    return node


def _require_valid(cluster: Cluster, login: dict[str, Any], path: str) -> dict[str, Any]:
    try:
        return node_for(cluster, login, False).own_host.stored()
    except Invalid as invalid:
        problems = (Problem(each.field.replace("custom_config", path), each.message) for each in invalid.problems)
        raise Invalid(*problems) from None


def _spelt(login: dict[str, Any]) -> dict[str, Any]:
    spellings = {key.lower(): key for key in CustomConfig.declared()}
    return {spellings.get(key.lower(), key): value for key, value in login.items()}


def _with_defaults(host: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    has_key = host.get("sshKey") or host.get("sshCredential")
    return {key: value for key, value in defaults.items() if not (has_key and key in KEYS)} | host


def _rke_state(text: str) -> dict[str, Any] | None:
    if not text.strip():
        return None
    try:
        state = json.loads(text.removeprefix("\ufeff"))["currentState"]
        if isinstance(state["certificatesBundle"], dict) and isinstance(state["rkeConfig"], dict):
            return {key: state[key] for key in ("certificatesBundle", "rkeConfig")}
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    message = "This is not the cluster.rkestate of a finished `rke up`, which is JSON with a currentState."
    raise Invalid(Problem("rkeState", message))


def _cluster_yml(text: str) -> list[dict[str, Any]]:
    if not text.strip():
        return []
    document = next(iter(yaml.load_all(text, "clusterYml")), None)
    if not (isinstance(document, dict) and (logins := _rke_logins(document))):
        raise Invalid(Problem("clusterYml", "This is not RKE's cluster.yml: it lists no nodes."))
    return logins


def _rke_logins(config: dict[str, Any]) -> list[dict[str, Any]]:
    """cluster.yml spells a key ssh_key, and cluster.rkestate spells it sshKey."""

    def login(hop: object) -> dict[str, Any]:
        values = {key.replace("_", "").lower(): value for key, value in hop.items()} if isinstance(hop, dict) else {}
        return {ours: value for theirs, ours in RKE_KEYS.items() if (value := values.get(theirs.replace("_", "")))}

    bastion, nodes = login(config.get("bastion_host") or config.get("bastionHost")), config.get("nodes")
    via = {"bastion": bastion} if bastion.get("address") else {}
    return [login(node) | via for node in nodes if node] if isinstance(nodes, list) else []
