"""Translates Rancher's quotas and container defaults into Kubernetes' resource names."""

from console.core.formats.yaml_reader import Item
from console.core.values.problems import Invalid, Problem, unknown_field
from console.site.apply.documents import is_unset
from console.site.apply.naming import find_ignoring_case
from tenancy.values import amounts, container_defaults
from tenancy.values.amounts import Hard
from tenancy.values.container_defaults import Defaults

from .export import text

CONTAINER_RESOURCES = {
    "requestsCpu": "requests.cpu",
    "requestsMemory": "requests.memory",
    "limitsCpu": "limits.cpu",
    "limitsMemory": "limits.memory",
}
QUOTA_RESOURCES = CONTAINER_RESOURCES | {
    "requestsStorage": "requests.storage",
    "pods": "pods",
    "services": "services",
    "servicesNodePorts": "services.nodeports",
    "servicesLoadBalancers": "services.loadbalancers",
    "replicationControllers": "replicationcontrollers",
    "secrets": "secrets",
    "configMaps": "configmaps",
    "persistentVolumeClaims": "persistentvolumeclaims",
}
EXTENDED = "extended"


def read_quota(quota: Item | None, path: str) -> Hard:
    """Raises Invalid, even for an unknown key: leaving a limit out would lift it."""
    limit = _mapping(quota, path, ("limit", "usedLimit")).get("limit")
    path = f"{path}.limit"
    values = _mapping(limit, path, (*QUOTA_RESOURCES, EXTENDED))
    hard: Hard = {}
    for name, value in _mapping(values.pop(EXTENDED, None), f"{path}.{EXTENDED}").items():
        hard |= _amount(name, value, f"{path}.{EXTENDED}.{name}")
    for key, value in values.items():  # in Rancher too, these override the extended ones
        name = QUOTA_RESOURCES[key]
        hard = {other: given for other, given in hard.items() if amounts.key(other) != amounts.key(name)}
        hard |= _amount(name, value, f"{path}.{key}")
    return hard


def read_defaults(limits: Item | None, path: str) -> Defaults:
    """Raises Invalid."""
    defaults: Defaults = {}
    for key, value in _mapping(limits, path, tuple(CONTAINER_RESOURCES)).items():
        kind, _, name = CONTAINER_RESOURCES[key].partition(".")
        defaults.setdefault(kind, {}).update(_amount(name, value, f"{path}.{key}"))
    try:
        return container_defaults.clean(defaults)
    except Invalid as invalid:
        raise Invalid(Problem(path, str(invalid), limits.line if limits else None)) from None


def _mapping(item: Item | None, path: str, known: tuple[str, ...] = ()) -> dict[str, Item]:
    """Returns the values that are set, by the known spelling of their keys."""
    if item is None or is_unset(item.plain()):
        return {}
    if not isinstance(item.value, dict):
        raise Invalid(Problem(path, "Expected keys with values here.", item.line))
    values = {}
    for key, value in item.value.items():
        name = find_ignoring_case(key, known) if known else key
        if not name:
            raise Invalid(Problem(f"{path}.{key}", unknown_field(key, known), value.line))
        if not is_unset(value.plain()):
            values[name] = value
    return values


def _amount(name: str, value: Item, path: str) -> Hard:
    if not isinstance(value.value, str):
        raise Invalid(Problem(path, "Expected one value.", value.line))
    try:
        return amounts.clean({name: text(value)}, path)
    except Invalid as invalid:
        raise Invalid(Problem(path, str(invalid), value.line)) from None
