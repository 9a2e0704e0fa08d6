"""The default requests and limits for containers that set none."""

from collections.abc import Iterable, Iterator

from console.core.values.problems import Invalid, Problem, unknown_field

from . import amounts
from .amounts import Hard

#: {"requests": {resource: quantity}, "limits": {resource: quantity}}
Defaults = dict[str, Hard]

FIELD = "container_defaults"
KINDS = ("requests", "limits")
#: The request and the limit that apply if neither the namespace nor a project sets one.
BUILT_IN = {"cpu": ("100m", "500m"), "memory": ("128Mi", "512Mi"), "ephemeral-storage": ("256Mi", "1Gi")}


def clean(given: object) -> Defaults:
    """Validates typed defaults and returns them in canonical spelling, without empty entries."""
    if not isinstance(given, dict):
        raise Invalid(Problem(FIELD, 'Expected an object, such as {"limits": {"cpu": "1"}}.'))
    cleaned: Defaults = {}
    for kind, values in given.items():
        path = f"{FIELD}.{kind[:253]}"
        if kind not in KINDS:
            raise Invalid(Problem(path, f"{unknown_field(kind, KINDS)} Defaults go inside 'requests' and 'limits'."))
        if hard := amounts.clean({} if values in (None, "") else values, path):
            cleaned[kind] = hard
        for name in hard.keys() - BUILT_IN.keys():
            raise Invalid(Problem(f"{path}.{name}", f"A default can be set for {', '.join(BUILT_IN)}."))
    for name, limit in cleaned.get("limits", {}).items():
        request = cleaned.get("requests", {}).get(name, "0")
        if amounts.parse(request) > amounts.parse(limit):
            message = f"The default {name} request of {request} is above its limit of {limit}."
            raise Invalid(Problem(f"{FIELD}.requests.{name}", message))
    return cleaned


def violations(own: Defaults, hard: Hard) -> Iterator[Problem]:
    """Reports defaults above the quota, with which Kubernetes would reject every container that uses them."""
    quota = amounts.by_key(hard)
    for kind, values in own.items():
        for name, text in values.items():
            for key in (name, f"limits.{name}") if kind == "requests" else (f"limits.{name}",):
                if key in quota and amounts.parse(text) > quota[key]:
                    described = f"the quota of {amounts.format_exact(name, quota[key])} for {key}"
                    yield Problem(f"{FIELD}.{kind}.{name}", f"The default of {text} is above {described}.")


def effective(hard: Hard, layers: Iterable[Defaults] = ()) -> Defaults:
    """Returns the defaults for a namespace's LimitRange. Each layer overrides those before it.

    A quota rejects pods that omit a resource which it limits, so the result covers all of those, and is capped to fit.
    """
    quota, layers = amounts.by_key(hard), list(layers)
    requests, limits = {}, {}
    for name in BUILT_IN:
        request, limit = _built_in(name, quota)
        for layer in layers:
            if text := layer.get("requests", {}).get(name):
                request = amounts.parse(text)
                limit = None if limit is None else max(limit, request)
            if text := layer.get("limits", {}).get(name):
                limit = amounts.parse(text)
                request = amounts.parse(BUILT_IN[name][0]) if request is None else request
        if limit is not None:
            limit = min(limit, quota.get(f"limits.{name}", limit))
            limits[name] = amounts.format_exact(name, limit)
        if request is not None:
            request = min(request, quota.get(name, request), request if limit is None else limit)
            requests[name] = amounts.format_exact(name, request)
    return {"requests": requests, "limits": limits}


def _built_in(name: str, quota: dict[str, int]) -> tuple[int | None, int | None]:
    """Returns the built-in request and limit, scaled to the quota. There is a limit only if the quota needs one."""
    request, limit = map(amounts.parse, BUILT_IN[name])
    step = amounts.parse("1m" if name == "cpu" else "1Mi")
    if name in quota:
        request = min(request, max(quota[name] // 10 // step, 1) * step)
    quota_limit = quota.get(f"limits.{name}")
    if quota_limit is not None:
        return request, min(limit, max(quota_limit // 2 // step, 1) * step)
    if name == "ephemeral-storage" and name not in quota:
        return None, None
    return request, None
