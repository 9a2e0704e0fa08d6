"""Derives the public endpoints of one Service, Ingress or pod."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clusters.models import PublicEndpoint

Source = PublicEndpoint.Source
TLS_PORTS = (443, 8443)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """The columns of a PublicEndpoint, without those that name its owner."""

    source: str
    port: int
    protocol: str
    scheme: str
    own_addresses: tuple[str, ...] = ()
    service: str = ""
    node_name: str = ""
    hostname: str = ""
    path: str = ""


def of_service(service: Any) -> Iterator[Endpoint]:
    name, addresses = service.metadata.name, _load_balancer_addresses(service)
    for port in service.spec.ports or []:
        protocol = port.protocol or "TCP"
        scheme = _scheme(protocol, port.port, port.appProtocol or port.name)
        if service.spec.type == "NodePort" and port.nodePort:
            yield Endpoint(Source.NODE_PORT, port.nodePort, protocol, scheme, service=name)
        elif service.spec.type == "LoadBalancer" and addresses:
            yield Endpoint(Source.LOAD_BALANCER, port.port, protocol, scheme, addresses, service=name)


def of_ingress(ingress: Any) -> Iterator[Endpoint]:
    addresses = _load_balancer_addresses(ingress)
    if not addresses:
        return
    spec = ingress.spec
    secured = {host for tls in spec.tls or [] for host in tls.hosts or []}
    routes = []
    for rule in spec.rules or []:
        if rule.http:
            routes += [(rule.host or "", route.path or "", route.backend) for route in rule.http.paths or []]
    if not routes and spec.defaultBackend:
        routes = [("", "", spec.defaultBackend)]
    for host, path, backend in routes:
        schemes = ["http", "https"]
        if host:
            schemes = ["https" if {host, f"*.{host.partition('.')[2]}"} & secured else "http"]
        service = backend.service.name if backend.service else ""
        for scheme in schemes:
            port = 443 if scheme == "https" else 80
            yield Endpoint(Source.INGRESS, port, scheme.upper(), scheme, addresses, service, hostname=host, path=path)


def of_pod(pod: Any) -> Iterator[Endpoint]:
    """A host port that listens on all of its node's addresses gets no address here."""
    if pod.metadata.deletionTimestamp or not pod.status or pod.status.phase != "Running":
        return
    sidecars = [container for container in pod.spec.initContainers or [] if container.restartPolicy == "Always"]
    for container in (*pod.spec.containers, *sidecars):
        for port in container.ports or []:
            if port.hostPort:
                protocol = port.protocol or "TCP"
                own = () if port.hostIP in (None, "", "0.0.0.0", "::") else (port.hostIP,)
                scheme = _scheme(protocol, port.containerPort, port.name)
                yield Endpoint(
                    Source.HOST_PORT, port.hostPort, protocol, scheme, own, node_name=pod.spec.nodeName or ""
                )


def _load_balancer_addresses(obj: Any) -> tuple[str, ...]:
    if not (obj.status and obj.status.loadBalancer):
        return ()
    return tuple(filter(None, (entry.hostname or entry.ip for entry in obj.status.loadBalancer.ingress or [])))


def _scheme(protocol: str, port: int, name: str | None) -> str:
    """Guess the URL scheme, since Kubernetes does not say which protocol a TCP port serves."""
    if protocol != "TCP":
        return ""
    return "https" if port in TLS_PORTS or (name or "").lower().startswith("https") else "http"
