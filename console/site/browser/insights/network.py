"""What is behind a Service or an Ingress, and why nothing is."""

from collections.abc import Iterator
from dataclasses import dataclass

from console.site.browser.client import Client
from console.site.browser.discovery import ENDPOINT_SLICES, INGRESS_CLASSES, INGRESSES, PODS, SECRETS, SERVICES
from console.site.workloads.objects import Object, Pod, State, selector_text

from .base import MAX_ROWS, Insight

SERVICE_LABEL = "kubernetes.io/service-name"


@dataclass(frozen=True)
class Backend:
    address: str
    pod: str
    ports: tuple[str, ...]
    gets_traffic: bool
    #: A Service with publishNotReadyAddresses also sends traffic to backends that are not.
    is_ready: bool


@dataclass(frozen=True)
class Route:
    host: str
    path: str
    service: str
    port: str | int


def of_service(client: Client, obj: Object, events: list[Object]) -> Insight:
    name, spec = obj["metadata"]["name"], obj["spec"]
    backends = _backends(client.listing(ENDPOINT_SLICES, labelSelector=f"{SERVICE_LABEL}={name}").items)
    ingresses = client.items_if_known(INGRESSES) or []
    selector = selector_text({"matchLabels": spec.get("selector") or {}})
    facts = {
        "spec": spec,
        "selector": selector,
        "backends": backends[:MAX_ROWS],
        "more_count": max(len(backends) - MAX_ROWS, 0),
        "ingresses": [
            each["metadata"]["name"] for each in ingresses if any(route.service == name for route in _routes(each))
        ],
    }
    notes = []
    if spec["type"] == "LoadBalancer" and not obj["status"].get("loadBalancer", {}).get("ingress"):
        notes.append(("off", "No load balancer has given it an outside address."))
    if spec["type"] == "ExternalName":
        return Insight("service", facts, State("Alias", "idle", f"It is a DNS alias of {spec['externalName']}."))
    in_use = [backend for backend in backends if backend.gets_traffic]
    served = {port for backend in in_use for port in backend.ports}
    if served or (in_use and not spec.get("ports")):
        missing = [port for port in spec.get("ports", ()) if port.get("name", "") not in served]
        notes += [("bad", _no_such_port(port)) for port in missing]
        notes += [("idle", text) for text in _undeclared_ports(client, spec, selector)]
        return Insight("service", facts, State("Degraded", "bad") if missing else _count_ready(in_use), notes)
    return Insight("service", facts, State("No endpoints", "bad", _why_empty(client, spec, selector)), notes)


def _backends(slices: list[Object]) -> list[Backend]:
    found = []
    for each in slices:
        ports = tuple(port.get("name", "") for port in each.get("ports") or ())
        for endpoint in each.get("endpoints") or ():
            target, conditions = endpoint.get("targetRef", {}), endpoint.get("conditions", {})
            gets_traffic = conditions.get("ready") is not False
            is_ready = gets_traffic and conditions.get("serving") is not False
            pod = target.get("name", "") if target.get("kind") == "Pod" else ""
            found.append(Backend(endpoint["addresses"][0], pod, ports, gets_traffic, is_ready))
    return sorted(found, key=lambda backend: (backend.is_ready, backend.pod, backend.address))


def _count_ready(backends: list[Backend]) -> State:
    count = len({backend.pod or backend.address for backend in backends if backend.is_ready})
    return State(f"{count} ready", "good" if count else "idle")


def _declared_ports(pods: list[Object]) -> list[Object]:
    specs = (pod["spec"] for pod in pods)
    containers = (container for spec in specs for container in (*spec["containers"], *spec.get("initContainers", ())))
    return [port for container in containers for port in container.get("ports", ())]


def _undeclared_ports(client: Client, spec: Object, selector: str) -> Iterator[str]:
    """Only a hint, since a pod may listen on a port that it does not declare."""
    numbered = [port for port in spec.get("ports", ()) if isinstance(port["targetPort"], int)]
    pods = client.listing(PODS, labelSelector=selector).items if selector and numbered else []
    declared = sorted({port["containerPort"] for port in _declared_ports(pods)})
    for port in numbered:
        if declared and port["targetPort"] not in declared:
            known = ", ".join(map(str, declared[:10]))
            yield f"Port {port['port']} leads to the port {port['targetPort']}, but its pods declare only {known}."


def _why_empty(client: Client, spec: Object, selector: str) -> str:
    if not selector:
        return "It has no selector, and no EndpointSlice gives it a ready address."
    pods = [Pod.of(pod) for pod in client.listing(PODS, labelSelector=selector).items]
    if not pods:
        return f"No pod in this namespace has the labels {selector}."
    if not any(pod.state.label == "Running" for pod in pods):
        worst = min(pods, key=lambda pod: pod.rank)
        return f"None of its pods is ready. {worst.meta['name']}: {worst.state.label}. {worst.state.message}".strip()
    named = {port.get("name") for port in _declared_ports([pod.obj for pod in pods])}
    unknown = [
        port
        for port in spec.get("ports", ())
        if isinstance(port["targetPort"], str) and port["targetPort"] not in named
    ]
    return _no_such_port(unknown[0]) if unknown else "Its pods are ready, and Kubernetes has yet to list them."


def _no_such_port(port: Object) -> str:
    return f"Port {port['port']} leads to the port {port['targetPort']}, which no ready pod has."


def of_ingress(client: Client, obj: Object, events: list[Object]) -> Insight:
    services = client.items_if_known(SERVICES)
    slices = client.items_if_known(ENDPOINT_SLICES)
    routes = [(route, _route_state(route, services, slices)) for route in _routes(obj)]
    entries = obj["status"].get("loadBalancer", {}).get("ingress", ())
    addresses = [entry.get("hostname") or entry.get("ip") for entry in entries]
    facts = {"routes": routes, "addresses": addresses, "class_name": obj["spec"].get("ingressClassName")}
    notes = [("bad", text) for text in _missing_certificates(client, obj)]
    if not addresses:
        notes.append(("off", _why_no_address(client, obj)))
    if broken := next((state for _, state in routes if state.tone == "bad"), None):
        return Insight("ingress", facts, State("Broken", "bad", broken.message), notes)
    return Insight("ingress", facts, State("Routed", "good") if addresses else State("No address", "idle"), notes)


def _routes(ingress: Object) -> Iterator[Route]:
    spec = ingress["spec"]
    entries = [
        (rule.get("host", "*"), each.get("path", "/"), each["backend"])
        for rule in spec.get("rules", ())
        for each in rule.get("http", {}).get("paths", ())
    ]
    if "defaultBackend" in spec:
        entries.append(("All else", "", spec["defaultBackend"]))
    for host, path, backend in entries:
        service = backend.get("service", {})
        port = service.get("port", {})
        yield Route(host, path, service.get("name", ""), port.get("name") or port.get("number", ""))


def _route_state(route: Route, services: list[Object] | None, slices: list[Object] | None) -> State:
    if not route.service or services is None or slices is None:
        return State("Not checked", "idle")
    spec = next((each["spec"] for each in services if each["metadata"]["name"] == route.service), None)
    if spec is None:
        return State("No Service", "bad", f"There is no Service named {route.service} in this namespace.")
    if spec["type"] == "ExternalName":
        return State("Alias", "idle")
    port = next((port for port in spec.get("ports", ()) if route.port in (port["port"], port.get("name"))), None)
    if port is None:
        return State("No such port", "bad", f"The Service {route.service} has no port {route.port}.")
    own = [each for each in slices if each["metadata"].get("labels", {}).get(SERVICE_LABEL) == route.service]
    in_use = [backend for backend in _backends(own) if backend.gets_traffic and port.get("name", "") in backend.ports]
    if not in_use:
        return State("No endpoints", "bad", f"Nothing is ready behind the Service {route.service}.")
    return _count_ready(in_use)


def _missing_certificates(client: Client, ingress: Object) -> Iterator[str]:
    wanted = {entry["secretName"] for entry in ingress["spec"].get("tls", ()) if entry.get("secretName")}
    if wanted and (secrets := client.items_if_known(SECRETS, only_metadata=True)) is not None:
        for name in sorted(wanted - {secret["metadata"]["name"] for secret in secrets}):
            yield f"The Secret {name}, for its certificate, does not exist."


def _why_no_address(client: Client, ingress: Object) -> str:
    name, classes = ingress["spec"].get("ingressClassName"), client.items_if_known(INGRESS_CLASSES)
    if name and classes is not None and name not in (each["metadata"]["name"] for each in classes):
        return f"It has no address: the cluster has no IngressClass named {name}."
    return f"No ingress controller has given it an address.{'' if name else ' It names no class.'}"
