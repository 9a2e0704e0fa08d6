"""The pages that show one object: its overview, what it owns, its YAML, its history and a Secret's values."""

from typing import Any

from django.http import HttpRequest, HttpResponse

from clusters.kubectl.rights import Refused
from console.site.browser import discovery, insights, revisions
from console.site.browser.client import METADATA
from console.site.browser.manifests import text, views
from console.site.workloads import calls
from console.site.workloads.objects import Object, Pod, selector_text

from .base import BrowserAction, ObjectPage

MAX_EVENTS = 50
MAX_OWNED = 200
#: These own nothing and are owned by nothing, and can be very many.
NEVER_OWNED = ("events", "events.events.k8s.io", "componentstatuses", "pods.metrics.k8s.io", "nodes.metrics.k8s.io")


class Overview(ObjectPage):
    template_name = "site/browser/overview.html"
    is_live = True

    def content(self) -> dict[str, Any]:
        obj, events = self.obj, self.client.events_of(self.obj)
        explain = insights.BY_RESOURCE.get(self.resource.name)
        insight = explain(self.client, obj, events) if explain else None
        shown = views.shown(self.resource, obj)
        body = {key: value for key, value in shown.items() if key not in ("apiVersion", "kind", "metadata")}
        annotations = shown["metadata"].get("annotations") or {}
        return self.header() | {
            "insight": insight,
            "facts": insight.facts if insight else None,
            "state": insight.state if insight else None,
            "body": "" if insight or not body else text.dump(body),
            "annotations": {key: value for key, value in annotations.items() if key != views.LAST_APPLIED},
            "conditions": _conditions(obj),
            "owners": [(owner, self._owner_url(owner)) for owner in obj["metadata"].get("ownerReferences", ())],
            "shown": events[:MAX_EVENTS],
            "is_one_object": True,
        }

    def _owner_url(self, owner: Object) -> str:
        resource = discovery.served(self.client.acting).of_kind(owner["apiVersion"], owner["kind"])
        if not resource or not (
            resource.is_namespaced or (self.open_namespaces is None and not self.workload_scope.namespace)
        ):
            return ""
        return self.workload_scope.url(resource.name, self.namespace if resource.is_namespaced else "", owner["name"])


def _conditions(obj: Object) -> list[Object]:
    """A custom resource's status can have any shape."""
    status = obj.get("status")
    listed = status.get("conditions") if isinstance(status, dict) else None
    return [entry for entry in listed if isinstance(entry, dict)][:MAX_EVENTS] if isinstance(listed, list) else []


class Owned(ObjectPage):
    """Kubernetes has no index of owners, so this reads the metadata of every kind, and is not live."""

    template_name = "site/browser/owned.html"
    tab = "owned"

    def content(self) -> dict[str, Any]:
        header, client = self.header(), self.client
        served = [each for each in discovery.served(client.acting).resources.values() if each.name not in NEVER_OWNED]
        possible = [each for each in served if each.is_namespaced or not self.namespace]
        resources = client.listable(possible)
        requests = [
            calls.Request(each.path(self.namespace, limit=calls.MAX_ITEMS), accept=METADATA) for each in resources
        ]
        children: dict[str, list[tuple[discovery.Resource, Object]]] = {}
        partial = []
        for resource, page in zip(resources, calls.send_all(client.acting, requests), strict=True):
            # A kind that was just removed answers 404, and has no objects to miss.
            is_partial = page.code != 404 if isinstance(page, Refused) else page["metadata"].get("continue")
            if is_partial:
                partial.append(resource.title)
            for item in [] if isinstance(page, Refused) else page.get("items") or ():
                for owner in item["metadata"].get("ownerReferences", ()):
                    children.setdefault(owner["uid"], []).append((resource, item["metadata"]))
        rows = self._tree(children)
        return header | {
            "rows": rows[:MAX_OWNED],
            "more_count": len(rows[MAX_OWNED:]),
            "partial": partial,
            "hides_kinds": len(resources) < len(possible),
        }

    def _tree(self, children: dict[str, list[tuple[discovery.Resource, Object]]]) -> list[dict[str, Any]]:
        rows = []
        waiting = [(0, child) for child in reversed(children.pop(self.obj["metadata"].get("uid"), []))]
        while waiting:
            depth, (resource, meta) = waiting.pop()
            url = self.workload_scope.url(resource.name, meta.get("namespace"), meta["name"])
            rows.append({"depth": min(depth, 3), "kind": resource.kind, "meta": meta, "url": url})
            waiting += [(depth + 1, child) for child in reversed(children.pop(meta["uid"], []))]
        return rows


class Yaml(ObjectPage):
    template_name = "site/browser/yaml.html"
    tab = "yaml"

    def content(self) -> dict[str, Any]:
        shown = views.shown(self.resource, self.obj)
        return self.header() | {"yaml": text.dump({key: shown[key] for key in ("apiVersion", "kind")} | shown)}


class Reveal(ObjectPage):
    template_name = "site/browser/revealed.html"
    http_method_names = ["post"]
    is_repeatable = True  # so that each time is audited, and no answer is stored

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        return self.answer(self.content)

    def content(self) -> dict[str, Any]:
        data = self.obj.get("data") or {}
        self.client.audit("SecretRead", f"GET {self.api_path.decode()}")
        values = [(key, views.decoded(value or ""), value) for key, value in sorted(data.items())]
        values += [(f"The annotation {key}", value, value) for key, value in views.hidden_annotations(self.obj).items()]
        return self.header() | {"values": values}


class History(ObjectPage):
    template_name = "site/browser/history.html"
    tab = "history"
    is_live = True

    def content(self) -> dict[str, Any]:
        current = revisions.normalized(self.obj["spec"]["template"])
        rows = [(each, text.differences(current, each.template)) for each in revisions.of(self.client, self.obj)]
        return self.header() | {"rows": rows, "rollback_url": self.url("rollback"), "obstacles": self._obstacles()}

    def _obstacles(self) -> list[str]:
        if self.resource.kind != "StatefulSet":
            return []
        pods = self.client.listing(discovery.PODS, labelSelector=selector_text(self.obj["spec"]["selector"])).items
        return revisions.obstacles(self.obj, map(Pod.of, pods))


class Rollback(BrowserAction, ObjectPage):
    def destination(self) -> str:
        return self.url("history")

    def perform(self) -> None:
        self.require_shown()
        revisions.roll_back(self.client, self.resource, self.obj, self.request.POST.get("revision", ""))
