"""Creates, edits and deletes an object. An edit is saved only after the server's dry run of it has been shown."""

import hashlib
import json
import re
from dataclasses import asdict, replace
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect

from clusters.kubectl import hints
from clusters.kubectl.rights import Refused
from console.core.values import names
from console.core.values.problems import Invalid, Problem
from console.site.browser import managers
from console.site.browser.client import Client
from console.site.browser.discovery import Resource
from console.site.browser.manifests import merging, schemas, text, views
from console.site.workloads.objects import Object

from .base import BrowserPage, ObjectPage

MAX_ATTEMPTS = 5
#: Deleting one of these loses much, so its name must be typed.
LOSSES = {
    "namespaces": "Everything in it is deleted too.",
    "customresourcedefinitions.apiextensions.k8s.io": "Every object of its kind is deleted too, in all namespaces.",
    "persistentvolumeclaims": "Its volume and the data on it are usually deleted too.",
    "persistentvolumes": "The data on it may be deleted too.",
    "nodes": "Its pods are deleted too. The machine stays, and joins again only when its kubelet restarts.",
}


class Editor(BrowserPage):
    """Whatever goes wrong with a POST, its page has the text again."""

    template_name = "site/browser/editor.html"

    @property
    def typed(self) -> str:
        return self.request.POST.get("text", "").replace("\r\n", "\n")

    def submit(self, edited: Object, *, is_dry: bool) -> HttpResponse | dict[str, Any]:
        raise NotImplementedError

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        form = {"text": self.typed, **{name: request.POST.get(name, "") for name in ("base", "uid")}}
        is_reviewed = "save" in request.POST and request.POST.get("reviewed") == _digest(self.typed)
        try:
            outcome = self.submit(self._parse(), is_dry=not is_reviewed)
        except Invalid as invalid:
            lines = (f"Line {each.line}: {each.message}" if each.line else each.message for each in invalid.problems)
            outcome = {"error": " ".join(lines), "status": 400}
        except Refused as refused:
            hint = hints.for_refusal(self.workload_scope.cluster, self.namespace, str(refused))
            outcome = {"error": f"{hint} {refused}".strip(), "status": refused.code}
        if isinstance(outcome, HttpResponse):
            return outcome
        is_stale = "save" in request.POST and not is_reviewed and "changes" in outcome
        context = {**form, "was_edited_since": is_stale, **outcome}
        return self.answer(lambda: {"reviewed": _digest(context["text"]), **context})

    def surroundings(self) -> dict[str, Any]:
        return super().surroundings() | {"schema_url": self.list_of_kind("/_schema")}

    def require_allowed(self, verb: str, name: str = "") -> None:
        if not self.client.allowed(self.resource, [verb], name):
            raise Refused(403, f"You may not {verb} {self.resource.title} here.")

    def _parse(self) -> Object:
        edited, resource = text.load(self.typed), self.resource
        group = str(edited.get("apiVersion", "")).rpartition("/")[0]
        if (group, edited.get("kind")) != (resource.group, resource.kind) or "apiVersion" not in edited:
            raise Invalid(
                Problem(text.FIELD, f"This page takes apiVersion: {resource.api_version} and kind: {resource.kind}.")
            )
        if not isinstance(edited.get("metadata"), dict):
            raise Invalid(Problem(text.FIELD, "It needs metadata, with a name."))
        return views.without_server_fields(resource, edited)

    def _saved(self, saved: Object, verb: str, warnings: list[str]) -> HttpResponse:
        meta = saved["metadata"]
        messages.success(self.request, f"{verb} the {self.resource.kind} {meta['name']}. {' '.join(warnings)}".strip())
        return redirect(self.workload_scope.url(self.resource.name, meta.get("namespace"), meta["name"]))


def _digest(typed: str) -> str:
    return hashlib.sha256(typed.encode()).hexdigest()


class Create(Editor):
    def content(self) -> dict[str, Any]:
        self.require_allowed("create")
        schema = schemas.read(self.client.acting, self.resource)
        return {"text": text.dump(schemas.skeleton(schema, self.resource, self.namespace))}

    def surroundings(self) -> dict[str, Any]:
        return super().surroundings() | {"own_url": self.list_of_kind()}

    def submit(self, edited: Object, *, is_dry: bool) -> HttpResponse | dict[str, Any]:
        version = edited["apiVersion"].rpartition("/")[2]
        resource = replace(self.resource, version=version) if re.fullmatch("v[a-z0-9]+", version) else self.resource
        namespace = self._namespace_of(edited) if resource.is_namespaced else ""
        client, wanted = Client(self.workload_scope, self.user, namespace), views.to_send(resource, edited, None)
        try:
            saved, warnings = client.write("POST", resource.path(namespace), wanted, is_dry=is_dry)
        except Refused as refused:
            raise Refused(refused.code, f"{refused} {self._advice(resource, refused)}".strip()) from None
        if not is_dry:
            return self._saved(saved, "Created", warnings)
        return {"changes": text.differences(None, views.editable(resource, saved)), "warnings": warnings}

    def _advice(self, resource: Resource, refused: Refused) -> str:
        if refused.code == 404 and resource != self.resource:
            return f"Check apiVersion: the cluster prefers {self.resource.api_version}."
        if resource.kind == "Service" and "already allocated" in str(refused):
            return "Leave out clusterIP, clusterIPs and nodePort to get free ones."
        return ""

    def _namespace_of(self, edited: Object) -> str:
        named = edited["metadata"].get("namespace") or self.namespace
        if not (isinstance(named, str) and names.is_dns_label(named)):
            raise Invalid(Problem(text.FIELD, "Give the name of a namespace in metadata.namespace."))
        if self.workload_scope.namespace not in ("", named):
            raise Invalid(Problem(text.FIELD, f"This page creates objects only in the namespace {self.namespace}."))
        return named


class Edit(Editor, ObjectPage):
    def content(self) -> dict[str, Any]:
        editable = views.editable(self.resource, self.obj)
        self.require_allowed("update", self.name)
        form = {"text": text.dump(editable), "base": json.dumps(editable), "uid": self.obj["metadata"].get("uid", "")}
        return {**form, "manager": managers.of(self.workload_scope, self.user, self.obj)}

    def submit(self, edited: Object, *, is_dry: bool) -> HttpResponse | dict[str, Any]:
        for _ in range(MAX_ATTEMPTS):
            try:
                return self._attempt(edited, is_dry=is_dry)
            except Refused as refused:
                # It changed between the read and the write, most often only in its status.
                if refused.code != 409 or "has been modified" not in str(refused):
                    raise
                del self.obj
        raise Refused(409, "Something else keeps changing it. Try again.")

    def _attempt(self, edited: Object, *, is_dry: bool) -> HttpResponse | dict[str, Any]:
        self.require_shown()
        if (name := edited["metadata"].get("name")) != self.name:
            raise Invalid(Problem(text.FIELD, f"An object cannot be renamed to {name}. Create another instead."))
        current, base = views.editable(self.resource, self.obj), self._base()
        context: dict[str, Any] = {"manager": managers.of(self.workload_scope, self.user, self.obj)}
        if current != base:
            edited, clashes = merging.merge(base, edited, current)
            context |= {"text": text.dump(edited), "base": json.dumps(current), "sent_text": self.typed, "status": 409}
            context |= {"their_changes": text.differences(base, current), "clashes": clashes}
            try:
                return context | self._dry_run(edited, current)
            except (Invalid, Refused) as refusal:
                return context | {"error": str(refusal)}
        if is_dry:
            return context | self._dry_run(edited, current)
        saved, warnings = self.client.write("PUT", self.api_path, views.to_send(self.resource, edited, self.obj))
        return self._saved(saved, "Saved", warnings)

    def _dry_run(self, edited: Object, current: Object) -> dict[str, Any]:
        wanted = views.to_send(self.resource, edited, self.obj)
        result, warnings = self.client.write("PUT", self.api_path, wanted, is_dry=True)
        return {"changes": text.differences(current, views.editable(self.resource, result)), "warnings": warnings}

    def _base(self) -> Any:
        try:
            return json.loads(self.request.POST.get("base", ""))
        except (ValueError, RecursionError):
            raise Refused(400, "The form is incomplete. Copy your text, and open the editor again.") from None


class SchemaView(BrowserPage):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        try:
            return JsonResponse(asdict(schemas.read(self.client.acting, self.resource)))
        except Refused as refused:
            return JsonResponse({"detail": str(refused)}, status=refused.code)


class Delete(ObjectPage):
    template_name = "site/browser/delete.html"

    def content(self) -> dict[str, Any]:
        header = self.header()
        if not header["delete_url"]:
            is_going = "deletionTimestamp" in header["meta"]
            raise Refused(409, "It is being deleted already.") if is_going else Refused(403, "You may not delete this.")
        return header | {"loss": LOSSES.get(self.resource.name)}

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        try:
            self.require_shown()
            if self.resource.name in LOSSES and request.POST.get("confirm", "").strip() != self.name:
                return self.answer(lambda: self.content() | {"wrong_name": True, "status": 400})
            options = {"preconditions": {"uid": request.POST["uid"]}, "propagationPolicy": "Background"}
            self.client.write("DELETE", self.api_path, options)
        except Refused as refused:
            refusal = {"refusal": str(refused), "status": refused.code}
            return self.answer(lambda: refusal)
        messages.success(request, f"Kubernetes is deleting the {self.resource.kind} {self.name}.")
        return redirect(self.list_of_kind())
