"""What an inspection has gathered. The readers beside this module are pure functions of it."""

from dataclasses import dataclass, field
from typing import Any

from nodes.takeover.record import HostRecord
from nodes.takeover.request import Request
from nodes.values.takeover import Report

from .survey import Process, Survey


@dataclass
class FoundHost:
    record: HostRecord
    survey: Survey
    #: Its Node object, or nothing for a member of an external etcd.
    node: dict[str, Any]

    @property
    def name(self) -> str:
        return self.record.name


@dataclass
class Found:
    request: Request
    report: Report
    hosts: list[FoundHost] = field(default_factory=list)
    nodes: list[dict[str, Any]] = field(default_factory=list)
    daemon_sets: list[dict[str, Any]] = field(default_factory=list)
    #: The address of the Service kube-dns, and whether a Moorage made it.
    dns_address: str = ""
    is_dns_ours: bool = False
    corefile: str = ""
    #: The images of the workloads that a Moorage made.
    own_images: list[str] = field(default_factory=list)
    #: The URL of the console that has claimed the cluster, if one has.
    other_console: str = ""

    def running(self, name: str) -> list[tuple[FoundHost, Process]]:
        """Return the hosts that run a program, each with its process. Only a node's kubelet counts."""
        hosts = [host for host in self.hosts if host.record.is_node or name == "etcd"]
        return [(host, process) for host in hosts if (process := host.survey.process(name))]

    def first(self, name: str) -> Process:
        return self.running(name)[0][1]

    def daemon_set(self, namespace: str, name: str) -> dict[str, Any] | None:
        wanted = {"namespace": namespace, "name": name}
        return next((each for each in self.daemon_sets if wanted.items() <= each["metadata"].items()), None)
