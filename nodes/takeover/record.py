"""All that a conversion needs of an inspection, and how far each host has come. The field names are stored keys."""

import copy
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Field

from clusters.kube.connection import Connection
from clusters.models import Cluster
from clusters.values.inherited import Inherited
from console.core.outcomes import Failed
from console.core.resource import status
from console.core.values.conditions import Condition
from console.core.values.problems import Invalid
from nodes.engine.topology import loader
from nodes.engine.topology.facts import Facts
from nodes.engine.topology.keys import ClusterKeys
from nodes.engine.topology.layout import Layout
from nodes.engine.upgrade.preview import DRAIN_SECONDS
from nodes.host_paths import Authority
from nodes.models import Node
from nodes.models.roles import ROLE_FIELDS
from nodes.values.configurations import AppliedConfig, AppliedConfigs
from nodes.values.drain.options import MANUAL_DEFAULTS, DrainInput
from nodes.values.etcd.members import MemberState

from . import request

#: The conditions that say that a node has its machine.
MACHINE_CONDITIONS = ("Initialized", "Provisioned", "Saved")


class Handover(BaseModel):
    """The scripts that move one host from its old services to Moorage's, and back. Each can run twice."""

    #: Files that the conversion removes or overwrites, and that a rollback puts back.
    replaced: list[str] = Field(default_factory=list)
    #: Other files to keep a copy of.
    copied: list[str] = Field(default_factory=list)
    #: Runs while the host still serves. Its input is the images of the cluster's pods, one to a line.
    copy_images: str = ""
    stop_members: str = ""
    stop_node: str = ""
    give_back: str = ""
    #: Removes the rest of what the conversion brought, after a rollback.
    clean_up: str = ""
    finish: str = ""
    #: Its pods cannot keep their containers.
    needs_drain: bool = False


class HostRecord(BaseModel):
    uid: UUID
    name: str
    login: dict[str, Any] = Field(repr=False)
    host_key: str
    bastion_host_key: str = ""
    internal_address: str
    etcd: bool = False
    control_plane: bool = False
    worker: bool = False
    load_balancer: bool = False
    #: False for a member of an external etcd, which becomes a node only once the takeover is finished.
    is_node: bool = True
    pod_cidr: str = ""
    facts: Facts
    handover: Handover = Field(default_factory=Handover)
    #: The uid in the ownership mark that it had.
    previous_owner: str = ""

    is_marked: bool = False
    #: Whether its old services may have been stopped.
    is_touched: bool = False
    has_cordoned: bool = False
    #: The owners of the pods that were ready on it before.
    ready_owners: list[str] = Field(default_factory=list)
    applied: dict[str, str] = Field(default_factory=dict)

    @property
    def is_member(self) -> bool:
        return self.etcd or self.control_plane


class Record(BaseModel):
    keys: ClusterKeys
    #: The authorities that are replaced when the takeover is finished.
    renewed: list[Authority] = Field(default_factory=list)
    config: AppliedConfig
    #: The columns of the cluster that hold its settings.
    columns: dict[str, Any] = Field(repr=False)
    inherited: Inherited
    etcd_seed: dict[str, str]
    #: In the order of their conversion.
    hosts: list[HostRecord]
    #: False while some kubelets have certificates that no authority has signed.
    verifies_kubelets: bool
    #: The parts of kube-proxy's DaemonSet that the conversion changes, as they were.
    proxy_spec: dict[str, Any] | None = None
    drain: dict[str, Any] | None = None
    epoch: str = ""
    #: The columns of the verified snapshot.
    snapshot: dict[str, Any] = Field(default_factory=dict)

    def host(self, name: str) -> HostRecord:
        return next(host for host in self.hosts if host.name == name)

    def drain_options(self, node: Node) -> DrainInput:
        return MANUAL_DEFAULTS.with_overrides({"timeout": DRAIN_SECONDS}, self.drain, node.node_drain_input)

    def cluster_columns(self) -> dict[str, Any]:
        config = self.config
        if not self.verifies_kubelets:
            settings = copy.deepcopy(config.config)
            settings["services"]["kubeAPI"].setdefault("extraArgs", {})["kubelet-certificate-authority"] = ""
            config = config.model_copy(update={"config": settings})
        return self.columns | {
            "provider_name": Cluster.ENGINE,
            "kubernetes_version": config.version,
            "build_started": True,
            "provider_secrets": self.keys.model_dump_json(),
            "setups": AppliedConfigs.uniform(config).stored(()),
            "stored_inheritance": self.inherited.model_dump(mode="json"),
            "tenure": self.epoch,
        }

    def as_built(self, cluster: Cluster, *, trusted: bool) -> tuple[Cluster, list[Node]]:
        """Return the rows, unsaved, as they will be once the takeover is finished."""
        built = copy.copy(cluster)
        status.assign(built, **self.cluster_columns())
        rows = {node.name: node for node in loader.all_nodes(cluster)}
        nodes = [self._node(built, host, rows.get(host.name), trusted) for host in self.hosts]
        return built, loader.in_order(nodes)

    def _node(self, cluster: Cluster, host: HostRecord, row: Node | None, trusted: bool) -> Node:
        try:
            signed_in = request.node_for(cluster, host.login, trusted)
        except Invalid as invalid:
            raise Failed("NoLogin", f"{host.name}: {invalid.problems[0].message}") from None
        node = row or signed_in
        for name in (*Node.LOGIN_FIELDS, "credential", "bastion_credential", "trusted"):
            setattr(node, name, getattr(signed_in, name))
        login = signed_in.own_host
        status.assign(
            node,
            *(Condition(type, True, type, "It was taken over.") for type in MACHINE_CONDITIONS),
            **host.model_dump(include={"uid", "name", "host_key", "bastion_host_key", "internal_address", "pod_cidr"}),
            **host.model_dump(include={*ROLE_FIELDS, "applied"}),
            cluster=cluster,
            requested_hostname=host.name,
            imported=False,
            address=login.address,
            ssh_user=login.user,
            ssh_port=login.port,
            host_claimed=True,
            power="on",
            facts=host.facts.model_dump(mode="json"),
            standing=MemberState.SERVING if host.is_member else MemberState.WAITING,
            etcd_seed=self.etcd_seed if host.etcd else None,
        )
        return node


def direct_connection(layout: Layout, only: str = "") -> Connection:
    """Return a connection to the hosts' own API servers, by a name that the old certificates have too."""
    host = next((host for host in layout.control_planes if host.name == only), None)
    return layout.connection(only=host).model_copy(update={"tls_server_name": "kubernetes"})
