"""A kind's schema, from the cluster's OpenAPI, for the editor's completion and a new object's first text."""

from dataclasses import dataclass
from typing import Any

from clusters.kubectl.rights import Acting
from console.site.browser.discovery import Resource
from console.site.workloads import calls
from console.site.workloads.objects import Object

MAX_DESCRIPTION_LENGTH = 400
MAX_SKELETON_DEPTH = 4
BLANKS: dict[str, Any] = {"array": [], "object": {}, "integer": 0, "number": 0, "boolean": False}


@dataclass(frozen=True)
class Schema:
    root: Object
    #: The types that a node's `ref` names.
    types: dict[str, Object]

    def resolve(self, node: Object) -> Object:
        return self.types.get(node["ref"], {}) if "ref" in node else node


def read(acting: Acting, resource: Resource) -> Schema:
    """Returns only the types that the kind uses. It is empty if the cluster publishes none for it."""
    [document] = calls.send_all(acting, [calls.Request(f"/openapi/v3{resource.prefix}".encode())])
    published = document.get("components", {}).get("schemas", {}) if isinstance(document, dict) else {}
    wanted = {"group": resource.group, "version": resource.version, "kind": resource.kind}
    root: Object = next(
        (node for node in published.values() if wanted in node.get("x-kubernetes-group-version-kind", ())), {}
    )
    used: list[str] = []
    schema = Schema(_trimmed(root, used), {})
    for name in used:  # which grows meanwhile
        if name not in schema.types:
            schema.types[name] = _trimmed(published.get(name, {}), used)
    return schema


def skeleton(schema: Schema, resource: Resource, namespace: str) -> Object:
    meta = {"name": "", **({"namespace": namespace or "default"} if resource.is_namespaced else {})}
    fields = schema.root.get("properties", {})
    usual = [name for name in ("spec", *schema.root.get("required", ())) if name in fields]
    body = {name: _blank(schema, fields[name], MAX_SKELETON_DEPTH) for name in usual}
    return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": meta} | body | {"metadata": meta}


def _blank(schema: Schema, node: Object, depth: int) -> Any:
    node = schema.resolve(node)
    fields = node.get("properties", {})
    if depth and (required := [name for name in node.get("required", ()) if name in fields]):
        return {name: _blank(schema, fields[name], depth - 1) for name in required}
    return node["enum"][0] if node.get("enum") else BLANKS.get(node.get("type", ""), "")


def _trimmed(node: Any, used: list[str]) -> Object:
    if not isinstance(node, dict):
        return {}
    trimmed = {key: node[key] for key in ("type", "enum", "required") if key in node}
    if description := node.get("description"):
        trimmed["description"] = description[:MAX_DESCRIPTION_LENGTH]
    if reference := next((part["$ref"] for part in (node, *node.get("allOf", ())) if "$ref" in part), None):
        trimmed["ref"] = reference.rpartition("/")[2]
        used.append(trimmed["ref"])
    if "properties" in node:
        trimmed["properties"] = {name: _trimmed(field, used) for name, field in node["properties"].items()}
    return trimmed | {key: _trimmed(node[key], used) for key in ("items", "additionalProperties") if node.get(key)}
