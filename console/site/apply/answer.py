"""The options of an apply and its answer, as the API and the local command both give them."""

from dataclasses import asdict
from typing import Any

from rest_framework import serializers

from console.core.api.errors import FieldErrorSerializer, body_of
from console.core.api.serializers import API_VERSION, AnyObject, Flag, StrictSerializer, Text, TextList
from console.core.values.problems import Invalid

from . import export
from .batch import Result
from .sets import pruning


class ApplyOptions(StrictSerializer):
    dryRun = Flag(source="dry_run", help_text="Report what would happen, but change nothing.")
    diff = Flag(source="with_diff", help_text="Also answer with each changed object's manifest, before and after.")
    tenant = Text(help_text="For a superuser: the tenant to work in.")
    name = Text(help_text="For a cluster.yml or a kubeconfig: the cluster's name.")
    kubernetesVersion = Text(source="kubernetes_version", help_text="For a cluster.yml: overrides its version.")
    sshCredential = Text(source="ssh_credential", help_text="For a cluster.yml: the stored SSH key for its hosts.")
    set = Text(source="set_name", help_text="The named set that the objects which this creates belong to.")
    adopt = Flag(help_text="The set also takes the file's objects that it did not make.")
    prune = Flag(help_text="Delete the set's objects that the file no longer has.")
    allowDelete = Text(
        source="allow_delete",
        help_text="What pruning may delete though it is protected: KIND, KIND/NAME or KIND/PARENT/NAME, with commas.",
    )
    pruneDigest = Text(source="prune_digest", help_text="From a dry run. If given, the same objects must be pruned.")

    def get_fields(self) -> dict[str, Any]:
        # Declared here, since a serializer has an attribute of its own called `context`.
        return {**super().get_fields(), "context": Text(help_text="For a kubeconfig: the context to import.")}


class AppliedObject(StrictSerializer):
    action = serializers.ChoiceField(["create", "update", "unchanged"])
    object = AnyObject()
    before = AnyObject(help_text="With `diff`: the manifest of a changed object, without secrets.")
    after = AnyObject(help_text="With `diff`: the manifest of a new or changed object, without secrets.")


class PrunedObject(StrictSerializer):
    action = serializers.ChoiceField(
        ["delete", "defer"], help_text="A deferred object is used by one that is being deleted. Apply again after that."
    )
    object = AnyObject()
    removes = TextList(help_text="What goes with it.")


class ApplyResult(StrictSerializer):
    items = AppliedObject(many=True)
    warnings = FieldErrorSerializer(many=True)
    templateParts = serializers.ListField(
        child=AnyObject(),
        required=False,
        help_text="Names the pools and add-ons that templates gave the file's clusters. Not in a dry run.",
    )
    pruned = PrunedObject(many=True, required=False, help_text="With `prune`.")
    pruneDigest = Text(help_text="With `prune`: identifies the pruned objects.")


def answer_of(result: Result, *, with_diff: bool) -> dict[str, Any]:
    warnings = [asdict(warning) for warning in result.report.warnings]
    if result.report.errors:
        return {**body_of(Invalid(*result.report.errors)), "warnings": warnings}
    items = []
    for item in result.items:
        entry: dict[str, Any] = {"action": item.action, "object": item.after}
        if with_diff and item.action != "unchanged":
            states = {"before": item.before, "after": item.after}
            entry |= {key: export.compared(type(item.obj), data) for key, data in states.items() if data}
        items.append(entry)
    answer: dict[str, Any] = {"items": items, "warnings": warnings}
    if result.template_parts:
        answer["templateParts"] = list(map(_identity, result.template_parts))
    if result.pruned is not None:
        answer["pruned"] = [{"action": p.action, "object": p.before, "removes": p.removes} for p in result.pruned]
        answer["pruneDigest"] = pruning.digest(result.pruned)
    return answer


def _identity(part: Any) -> dict[str, Any]:
    metadata = {"name": part.name, "namespace": part.parent.name, "uid": str(part.pk)}
    return {"apiVersion": API_VERSION, "kind": part.kind, "metadata": metadata, "spec": {"tenantID": part.tenant.name}}
