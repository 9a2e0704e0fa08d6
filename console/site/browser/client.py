"""One user's calls to one cluster, for the length of a request. Each raises Refused."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from clusters.kubectl.rights import Acting, Refused
from console.core.models import AuditEntry, User
from console.site.workloads import calls, objects
from console.site.workloads.calls import Request
from console.site.workloads.objects import Object
from console.site.workloads.scope import WorkloadScope

from .discovery import EVENTS, Resource

#: Never "moorage", by which Moorage knows its own objects.
FIELD_MANAGER = "moorage-browser"
REVIEWS = b"/apis/authorization.k8s.io/v1/"
METADATA = f"{calls.JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"


class Client:
    def __init__(self, scope: WorkloadScope, user: User, namespace: str) -> None:
        self.scope, self.user, self.namespace = scope, user, namespace

    @cached_property
    def acting(self) -> Acting:
        return self.scope.acting(self.user, self.namespace)

    def get(self, resource: Resource, name: str, *below: str) -> Object:
        return calls.send(self.acting, Request(resource.path(self.namespace, name, *below)))[0]

    def listing(self, resource: Resource, *, only_metadata: bool = False, **query: Any) -> calls.Listing:
        path = resource.path(self.namespace, limit=calls.MAX_ITEMS, **query)
        page, _ = calls.send(self.acting, Request(path, accept=METADATA if only_metadata else calls.JSON))
        return calls.Listing(page.get("items") or [], bool(page["metadata"].get("continue")))

    def items_if_known(self, resource: Resource, **options: Any) -> list[Object] | None:
        """Returns None unless the user may read them and they all fit one page, so that an absence is a fact."""
        try:
            listing = self.listing(resource, **options)
        except Refused as refused:
            if refused.code not in (403, 404):
                raise
            return None
        return None if listing.is_truncated else listing.items

    def events_of(self, obj: Object) -> list[Object]:
        meta = obj["metadata"]
        # A kubelet gives its node's name as the uid.
        about = f"kind=Node,involvedObject.name={meta['name']}" if obj["kind"] == "Node" else f"uid={meta.get('uid')}"
        try:
            return objects.normalize_events(self.listing(EVENTS, fieldSelector=f"involvedObject.{about}").items)
        except Refused as refused:
            if refused.code != 403:
                raise
            return []

    def write(
        self, method: str, path: bytes, body: object, content_type: str = calls.JSON, *, is_dry: bool = False
    ) -> tuple[Object, list[str]]:
        """As the kubectl proxy does, it audits a write before it sends it."""
        acting = self.scope.acting(self.user, self.namespace, "change")
        options = [] if method == "DELETE" else [f"fieldManager={FIELD_MANAGER}", "fieldValidation=Strict"]
        if is_dry:
            options.append("dryRun=All")
        else:
            self.audit("ClusterWritten", f"{method} {path.decode()}")
        target = b"?".join(filter(None, (path, "&".join(options).encode())))
        return calls.send(acting, Request(target, method, body, content_type))

    def audit(self, action: str, message: str) -> None:
        AuditEntry.record(self.acting.cluster, action, message[:1000], actor=self.user)

    def allowed(self, resource: Resource, verbs: Sequence[str], name: str = "") -> set[str]:
        """Returns those of these writes that both the console and the cluster's RBAC allow."""
        verbs = [verb for verb in verbs if verb in resource.verbs]
        if self.acting.administers:
            return set(verbs)
        if not self.scope.may_change(self.user, self.namespace):
            return set()
        place = {"group": resource.group, "resource": resource.plural, "namespace": self.namespace, "name": name}
        specs = ({"resourceAttributes": {**place, "verb": verb}} for verb in verbs)
        requests = [Request(REVIEWS + b"selfsubjectaccessreviews", "POST", {"spec": spec}) for spec in specs]
        answers = zip(verbs, calls.send_all(self.acting, requests), strict=True)
        return {verb for verb, answer in answers if isinstance(answer, dict) and answer["status"]["allowed"]}

    def listable(self, resources: Sequence[Resource]) -> list[Resource]:
        """Leaves out the kinds that RBAC is known to refuse."""
        if self.scope.namespace or self.scope.open_namespaces(self.user) is not None:
            resources = [resource for resource in resources if resource.is_namespaced]
        if self.acting.administers:
            return list(resources)
        # A cluster's viewer has the same rights in a namespace that does not exist as across all of them.
        review = {"spec": {"namespace": self.namespace or "-"}}
        status = calls.send(self.acting, Request(REVIEWS + b"selfsubjectrulesreviews", "POST", review))[0]["status"]
        rules = [rule for rule in status.get("resourceRules") or () if not rule.get("resourceNames")]
        return [each for each in resources if any(_lets_list(rule, each) for rule in rules)]


def _lets_list(rule: Object, resource: Resource) -> bool:
    asked = {"verbs": "list", "apiGroups": resource.group, "resources": resource.plural}
    return all({"*", value} & set(rule.get(key) or ()) for key, value in asked.items())
