"""The requests and limits of a container that names none. Pure."""

from collections.abc import Iterable, Iterator

from console.core.values.problems import Invalid, Problem, unknown_field

from . import amounts
from .amounts import Hard

#: {"requests": {resource: quantity}, "limits": {resource: quantity}}
Defaults = dict[str, Hard]

FIELD = "container_defaults"
KINDS = ("requests", "limits")
#: The request and the limit, where nobody has set one.
BUILT_IN = {"cpu": ("100m", "500m"), "memory": ("128Mi", "512Mi"), "ephemeral-storage": ("256Mi", "1Gi")}


def clean(given: object) -> Defaults:
    """What a person typed, in its one spelling and without its empty parts."""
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


def misfits(own: Defaults, hard: Hard) -> Iterator[Problem]:
    """A default that is above the quota would turn away every container that takes it."""
    room = amounts.by_key(hard)
    for kind, values in own.items():
        for name, text in values.items():
            for key in (name, f"limits.{name}") if kind == "requests" else (f"limits.{name}",):
                if key in room and amounts.parse(text) > room[key]:
                    quota = f"the quota of {amounts.write(name, room[key])} for {key}"
                    yield Problem(f"{FIELD}.{kind}.{name}", f"The default of {text} is above {quota}.")


def effective(hard: Hard, layers: Iterable[Defaults] = ()) -> Defaults:
    """A quota turns away a pod that does not name what it limits, so these cover all of that, and shrink to fit it.

    Each layer overrides those before it.
    """
    room, layers = amounts.by_key(hard), list(layers)
    requests, limits = {}, {}
    for name in BUILT_IN:
        request, limit = _built_in(name, room)
        for layer in layers:
            if text := layer.get("requests", {}).get(name):
                request = amounts.parse(text)
                limit = None if limit is None else max(limit, request)
            if text := layer.get("limits", {}).get(name):
                limit = amounts.parse(text)
                request = amounts.parse(BUILT_IN[name][0]) if request is None else request
        if limit is not None:
            limit = min(limit, room.get(f"limits.{name}", limit))
            limits[name] = amounts.write(name, limit)
        if request is not None:
            request = min(request, room.get(name, request), request if limit is None else limit)
            requests[name] = amounts.write(name, request)
    return {"requests": requests, "limits": limits}


def _built_in(name: str, room: dict[str, int]) -> tuple[int | None, int | None]:
    """There is a limit only where the quota needs one."""
    request, limit = map(amounts.parse, BUILT_IN[name])
    step = amounts.parse("1m" if name == "cpu" else "1Mi")
    if name in room:
        request = min(request, max(room[name] // 10 // step, 1) * step)
    if (quota := room.get(f"limits.{name}")) is not None:
        return request, min(limit, max(quota // 2 // step, 1) * step)
    return (request if name in room or name != "ephemeral-storage" else None), None
