"""A custom resource for tests of the resource browser."""

SPEC = {
    "type": "object",
    "required": ["size"],
    "properties": {
        "size": {"type": "integer", "minimum": 1, "description": "How many parts it has."},
        "colour": {"type": "string", "enum": ["red", "green"], "default": "red"},
        "note": {"type": "string"},
        "parts": {"type": "array", "items": {"type": "object", "properties": {"weight": {"type": "integer"}}}},
    },
}
VERSION = {
    "name": "v1",
    "served": True,
    "storage": True,
    "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": SPEC}}},
    "additionalPrinterColumns": [
        {"name": "Size", "type": "integer", "jsonPath": ".spec.size"},
        {"name": "Colour", "type": "string", "jsonPath": ".spec.colour", "priority": 1},
    ],
}


def install(kubectl):
    """As an operator's chart would, it lets Kubernetes' roles `view` and `edit` reach the kind."""
    names = {"kind": "Gadget", "plural": "gadgets", "shortNames": ["gd"]}
    spec = {"group": "example.org", "scope": "Namespaced", "names": names, "versions": [VERSION]}
    definition = {"metadata": {"name": "gadgets.example.org"}, "spec": spec}
    kubectl.create({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", **definition})
    for role, verbs in (("view", ["get", "list", "watch"]), ("edit", ["*"])):
        meta = {"name": f"gadgets-{role}", "labels": {f"rbac.authorization.k8s.io/aggregate-to-{role}": "true"}}
        rules = [{"apiGroups": ["example.org"], "resources": ["gadgets"], "verbs": verbs}]
        kubectl.create(
            {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": meta, "rules": rules}
        )
    kubectl("wait", "--for=condition=Established", "crd/gadgets.example.org")
