"""The endpoints of one Kubernetes object. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from clusters.models import PublicEndpoint

Source = PublicEndpoint.Source
TLS_PORTS = (443, 8443)


@dataclass(frozen=True, slots=True)
class Found:
    """The columns of a PublicEndpoint, less its owner's."""

    source: str
    port: int
    protocol: str
    scheme: str
    own_addresses: tuple[str, ...] = ()
    service: str = ""
    node_name: str = ""
    hostname: str = ""
    path: str = ""


def of_service(service: Any) -> Iterator[Found]:
    name, addresses = service.metadata.name, _published(service)
    for port in service.spec.ports or []:
        protocol = port.protocol or "TCP"
        scheme = _scheme(protocol, port.port, port.appProtocol or port.name)
        if service.spec.type == "NodePort" and port.nodePort:
            yield Found(Source.NODE_PORT, port.nodePort, protocol, scheme, service=name)
        elif service.spec.type == "LoadBalancer" and addresses:
            yield Found(Source.LOAD_BALANCER, port.port, protocol, scheme, addresses, service=name)


def of_ingress(ingress: Any) -> Iterator[Found]:
    if not (addresses := _published(ingress)):
        return
    spec = ingress.spec
    secured = {host for tls in spec.tls or [] for host in tls.hosts or []}
    routes = [
        (rule.host or "", each.path or "", each.backend)
        for rule in spec.rules or []
        for each in (rule.http and rule.http.paths) or []
    ]
    for host, path, backend in routes or [("", "", spec.defaultBackend)] * bool(spec.defaultBackend):
        is_secured = bool({host, f"*.{host.partition('.')[2]}"} & secured)
        service = backend.service.name if backend.service else ""
        for scheme in ("http", "https") if not host else ("https",) if is_secured else ("http",):
            port = 443 if scheme == "https" else 80
            yield Found(Source.INGRESS, port, scheme.upper(), scheme, addresses, service, hostname=host, path=path)


def of_pod(pod: Any) -> Iterator[Found]:
    """One that listens on all of its node's addresses is given none here."""
    if pod.metadata.deletionTimestamp or not pod.status or pod.status.phase != "Running":
        return
    sidecars = [each for each in pod.spec.initContainers or [] if each.restartPolicy == "Always"]
    for container in (*pod.spec.containers, *sidecars):
        for port in container.ports or []:
            if port.hostPort:
                protocol = port.protocol or "TCP"
                own = () if port.hostIP in (None, "", "0.0.0.0", "::") else (port.hostIP,)
                scheme = _scheme(protocol, port.containerPort, port.name)
                yield Found(Source.HOST_PORT, port.hostPort, protocol, scheme, own, node_name=pod.spec.nodeName or "")


def _published(obj: Any) -> tuple[str, ...]:
    entries = (obj.status and obj.status.loadBalancer and obj.status.loadBalancer.ingress) or []
    return tuple(filter(None, (each.hostname or each.ip for each in entries)))


def _scheme(protocol: str, port: int, name: str | None) -> str:
    """A guess, since Kubernetes does not say what a port speaks."""
    if protocol != "TCP":
        return ""
    return "https" if port in TLS_PORTS or (name or "").lower().startswith("https") else "http"
