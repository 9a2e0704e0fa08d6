"""What a page shows of an object, and the way back from an edit. A Secret's values are hidden in both."""

import base64
import copy
import re
from collections.abc import Iterator

from django.utils.crypto import salted_hmac

from console.core.values.problems import Invalid, Problem
from console.site.browser.discovery import SECRETS, Resource
from console.site.workloads.objects import Object

from .text import FIELD

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SET_BY_SERVER = {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"}
SET_BY_SERVER |= {"deletionTimestamp", "deletionGracePeriodSeconds"}
HIDDEN = re.compile(r"\(hidden [0-9a-f]{8}\)")
#: Tools copy a Secret into its annotations, where an earlier value cannot be recognized. These hold only names.
OPEN_ANNOTATIONS = ("kubernetes.io/service-account.", "meta.helm.sh/", "cert-manager.io/", "moorage.io/")


def shown(resource: Resource, obj: Object) -> Object:
    result = copy.deepcopy(obj)
    result["metadata"].pop("managedFields", None)
    for _, values, key in _secret_places(resource, result):
        values[key] = _placeholder(obj, values[key])
    return result


def editable(resource: Resource, obj: Object) -> Object:
    return without_server_fields(resource, shown(resource, obj))


def without_server_fields(resource: Resource, obj: Object) -> Object:
    meta = {key: value for key, value in obj["metadata"].items() if key not in SET_BY_SERVER}
    if isinstance(meta.get("annotations"), dict):
        meta["annotations"] = {key: value for key, value in meta["annotations"].items() if key != LAST_APPLIED}
        if not meta["annotations"]:
            del meta["annotations"]
    kept = {key: value for key, value in obj.items() if not (key == "status" and resource.has_status)}
    return {"apiVersion": obj.get("apiVersion"), "kind": obj.get("kind"), "metadata": meta} | kept | {"metadata": meta}


def to_send(resource: Resource, edited: Object, current: Object | None) -> Object:
    """Puts back what `editable` left out. Raises Invalid."""
    result = copy.deepcopy(edited)
    meta = result["metadata"]
    if resource.name == SECRETS.name:
        _restore_hidden(resource, result, current or {"metadata": {}})
    if current:
        meta |= {key: current["metadata"][key] for key in ("uid", "resourceVersion") if key in current["metadata"]}
        applied = current["metadata"].get("annotations", {}).get(LAST_APPLIED)
        if applied and isinstance(meta.get("annotations") or {}, dict):
            meta["annotations"] = {**(meta.get("annotations") or {}), LAST_APPLIED: applied}
    return result


def decoded(value: str) -> str | None:
    """Returns a Secret's value as text, or None if it is binary."""
    try:
        return base64.b64decode(value).decode()
    except ValueError:
        return None


def hidden_annotations(secret: Object) -> dict[str, str]:
    annotations = secret["metadata"].get("annotations") or {}
    return {key: value for key, value in annotations.items() if value and not key.startswith(OPEN_ANNOTATIONS)}


def _restore_hidden(resource: Resource, edited: Object, current: Object) -> None:
    places = _secret_places(resource, current)
    stored = {(section, _placeholder(current, values[key])): values[key] for section, values, key in places}
    sections = {"data": edited.get("data"), "stringData": edited.get("stringData")}
    for section, values in {**sections, "annotations": edited["metadata"].get("annotations")}.items():
        for key, value in values.items() if isinstance(values, dict) else ():
            if isinstance(value, str) and HIDDEN.fullmatch(value):
                if (section, value) not in stored:
                    raise Invalid(Problem(FIELD, f"{section}.{key} stands for no value of this Secret. Enter one."))
                values[key] = stored[section, value]


def _secret_places(resource: Resource, obj: Object) -> Iterator[tuple[str, Object, str]]:
    """Yields the name of a section, its mapping, and a key whose value is secret."""
    if resource.name != SECRETS.name:
        return
    data = obj.get("data") or {}
    yield from (("data", data, key) for key in data if data[key])
    yield from (("annotations", obj["metadata"]["annotations"], key) for key in hidden_annotations(obj))


def _placeholder(obj: Object, value: str) -> str:
    """It changes with the value, so that a diff shows a change. It is keyed, so that it gives no guess away."""
    meta = obj["metadata"]
    digest = salted_hmac("moorage.browser.hidden", repr((meta.get("uid"), value)), algorithm="sha256")
    return f"(hidden {digest.hexdigest()[:8]})"
