"""Writes what a template says into a cluster and its pools and add-ons, through the API's own serializers."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from django.core.exceptions import PermissionDenied
from rest_framework.exceptions import ValidationError

from clusters.models import Cluster, ClusterTemplate, TemplateRevision
from clusters.models.clusters import FREE_OF_TEMPLATE
from clusters.models.templates import is_applying
from clusters.values.templates import ADD_ONS, CLUSTER, NODE_POOLS, Content, Spec, patch_between
from console.core import kinds
from console.core.api.errors import flatten
from console.core.models import Change, Resource, User
from console.core.resource import deletion, losses, writes
from console.core.values.nested import merge_patch
from console.core.values.problems import REQUIRED, Conflict, Invalid, Problem, capped, no_such

#: The plural of each kind of part, by its key in a template.
PARTS = {NODE_POOLS: "nodepools", ADD_ONS: "addons"}
FIELD = "spec.template"

Wanted = Callable[[Resource], Any]
#: A serializer's own `write`, which knows nothing of templates.
PlainWrite = Callable[[User, Resource, Wanted], Any]


def write(serializer: Any, plain_write: PlainWrite, actor: User, cluster: Cluster, wanted: Wanted) -> Cluster:
    """Save a cluster's API object. If that changes what its template gives, save that too, in the same transaction."""
    if is_applying.get():
        return plain_write(actor, cluster, wanted)
    if cluster._state.adding:
        spec = wanted(cluster).get("spec")
        if isinstance(spec, dict) and spec.get("template"):
            return _create(serializer, actor, cluster, wanted(cluster))
        return plain_write(actor, cluster, wanted)
    earlier: list[Any] = []

    def remembering(current: Resource) -> Any:
        earlier.append(copy.copy(current))
        return _with_template_settings(serializer, current, wanted(current))

    with writes.tenant_lock(cluster):
        saved: Cluster = plain_write(actor, cluster, remembering)
        if saved.template_id and saved.changed_from(earlier[0]) & set(Cluster.TEMPLATE_FIELDS):
            return _update(actor, earlier[0], saved)
    return saved


def patch(actor: User, obj: Resource, spec: Spec) -> Any:
    """Apply a merge patch to an object's spec, as the API does."""
    serializer = serializer_of(type(obj))
    return serializer.write(actor, obj, lambda current: merge_patch(serializer.writable(current), {"spec": spec}))


def serializer_of(model: type[Resource]) -> Any:
    return kinds.of(model).api.serializer_class()


def rendered(cluster: Cluster) -> Spec:
    """Return all that the cluster's template says for it."""
    revision = cluster.applied_revision
    return revision.content.render(cluster.template_variables) if revision else Content().specs


def parts_of(cluster: Cluster, key: str) -> dict[str, Any]:
    rows = _model_of(key).objects.for_display().filter(cluster=cluster, deleted_at=None)
    return {part.name: part for part in rows}


@contextmanager
def on_behalf_of(actor: User, cluster: Cluster, *, is_trusted: bool) -> Iterator[User]:
    """Yield the actor with the rights of a template's author. It is a superuser only if both of them are."""
    author = actor.as_administrator()
    author.is_superuser, author.tenant = actor.is_superuser and is_trusted, cluster.tenant
    token = is_applying.set(True)
    try:
        yield author
    finally:
        is_applying.reset(token)


@contextmanager
def errors_below(path: str) -> Iterator[None]:
    """Report a part's refusal at its place in the template."""
    try:
        try:
            yield
        except ValidationError as error:
            raise Invalid(*capped(flatten(error.detail))) from None
    except Invalid as invalid:
        inside = ((each, each.field.partition(".")[2]) for each in invalid.problems)
        raise Invalid(*(replace(each, field=f"{path}.{rest}".rstrip(".")) for each, rest in inside)) from None
    except (Conflict, PermissionDenied) as refusal:
        raise Invalid(Problem(path, str(refusal))) from None


def write_parts(author: User, cluster: Cluster, old: Spec, new: Spec, *, adopts: bool = False) -> list[str]:
    """Add and change parts first, and then delete, so that the cluster is never left without a role.

    Returns a phrase for each thing that this destroys.
    """
    lost: list[str] = []
    for key in PARTS:
        model, present = _model_of(key), parts_of(cluster, key)
        for name, spec in new[key].items():
            with errors_below(f"{key}.{name}"):
                if name not in present:
                    document = {"metadata": {"name": name}, "spec": spec}
                    part = model(cluster=cluster, tenant=cluster.tenant)
                    serializer_of(model).write(author, part, lambda _, document=document: document)
                elif name not in old[key] and not adopts:
                    raise Conflict(f"The cluster has its own {model.noun()} '{name}'. Delete that one first.")
                elif changes := patch_between(old[key].get(name, {}), spec):
                    lost += losses.of(present[name], patch(author, present[name], changes))
    for key in PARTS:
        for name, part in parts_of(cluster, key).items():
            if name in old[key] and name not in new[key]:
                lost += losses.of_deletion(part)
                with errors_below(f"{key}.{name}"):
                    deletion.delete(author, part)
    return lost


def losses_of_edit(_: Cluster, new: Cluster) -> list[str]:
    """They are noted during the write, since a dry run may also have made the revision, which is gone by now."""
    return list(new.lost_parts)


def _model_of(key: str) -> Any:
    """The models of parts are in a higher app."""
    return kinds.by_plural()[PARTS[key]].model


def _create(serializer: Any, actor: User, cluster: Cluster, document: dict[str, Any]) -> Cluster:
    with writes.tenant_lock(cluster):
        writes.require_create(actor, cluster)
        revision = _choose_revision(serializer, actor, cluster, document)
        specs, given = rendered(cluster), dict(document["spec"])
        if cluster.is_bound_to_template(actor):
            _refuse_settings(serializer, cluster, given)
        if not actor.is_staff:
            _require_room(actor, revision.template)
            cluster.template_creator = actor
            if actor.name not in (owners := given.get("owners") or []):
                given["owners"] = [actor.name, *owners]
        whole = {**document, "spec": merge_patch(specs[CLUSTER], given)}
        with on_behalf_of(actor, cluster, is_trusted=revision.trusted) as author:
            created: Cluster = serializer.write(author, cluster, lambda _: whole)
            with _errors_at_variables(revision):
                write_parts(author, created, Content().specs, specs)
        return Cluster.objects.for_display().get(pk=created.pk)


def _choose_revision(serializer: Any, actor: User, cluster: Cluster, document: dict[str, Any]) -> TemplateRevision:
    """Check the document's shape and its `spec.template`, and put that on the unsaved cluster."""
    serializer.context.update(actor=actor, tenant=cluster.tenant, edited=cluster)
    values = serializer.run_validation(document)
    cluster.template = values.get("template")
    cluster.template_revision = values.get("template_revision")
    cluster.template_variables = values.get("template_variables") or {}
    if cluster.template is None:
        raise Invalid(Problem(f"{FIELD}.name", REQUIRED))
    if cluster.template.tenant_id != cluster.tenant_id:
        raise Invalid(Problem(f"{FIELD}.name", no_such(cluster.template.noun(), cluster.template)))
    change = Change(actor, None)
    cluster.admit_template(change)
    if change.problems:
        raise serializer.with_api_paths(Invalid(*change.problems))
    revision = cluster.applied_revision
    assert revision
    return revision


def _free_keys(serializer: Any) -> set[str]:
    fields = serializer.fields["spec"].fields
    return {key for key, field in fields.items() if field.source in FREE_OF_TEMPLATE} | {"tenantID", "template"}


def _with_template_settings(serializer: Any, current: Any, document: Any) -> Any:
    """A PUT of what made the cluster names only its template, and must not reset what that gave it."""
    spec = document.get("spec") if isinstance(document, dict) else None
    if not (current.template_id and isinstance(spec, dict) and spec.get("template")) or spec.keys() & Cluster.PROVIDERS:
        return document
    free = _free_keys(serializer)
    kept = {key: value for key, value in serializer.writable(current)["spec"].items() if key not in free}
    return {**document, "spec": kept | spec}


def _refuse_settings(serializer: Any, cluster: Cluster, given: Spec) -> None:
    free = _free_keys(serializer)
    if stated := [key for key, value in given.items() if key not in free and value not in (None, "")]:
        raise Invalid(*(Problem(f"spec.{key}", cluster.why_bound) for key in stated))


def _require_room(actor: User, template: ClusterTemplate) -> None:
    made = list(template.clusters.filter(template_creator=actor).values_list("name", flat=True))
    if len(made) >= template.max_clusters:
        limit = f"The template '{template}' allows you {template.max_clusters} at a time"
        raise Conflict(f"{limit}, and you have made {', '.join(made[:10])}. Delete one first.")


def _update(actor: User, before: Cluster, cluster: Cluster) -> Cluster:
    """Change only what differs between the two renderings, so that other edits and an autoscaler's work stay."""
    revision, old, new = cluster.applied_revision, rendered(before), rendered(cluster)
    assert revision
    with on_behalf_of(actor, cluster, is_trusted=revision.trusted and not _has_free_text(cluster)) as author:
        author.is_superuser |= cluster.superuser_only and actor.is_superuser and revision.trusted
        with _errors_at_variables(revision):
            if changes := patch_between(old[CLUSTER], new[CLUSTER]):
                with errors_below(CLUSTER):
                    patch(author, cluster, changes)
            lost = write_parts(author, cluster, old, new, adopts=before.template_id != cluster.template_id)
    updated = Cluster.objects.for_display().get(pk=cluster.pk)
    updated.lost_parts = lost
    return updated


def _has_free_text(cluster: Cluster) -> bool:
    """Whether one of its values may be an owner's own text, which must not gain a superuser's trust."""
    revision = cluster.applied_revision
    variables = revision.content.variables if revision else ()
    return any(
        each.type == "string" and not each.choices and each.name in cluster.template_variables for each in variables
    )


@contextmanager
def _errors_at_variables(revision: TemplateRevision) -> Iterator[None]:
    names = {variable.path: variable.name for variable in revision.content.variables}
    try:
        yield
    except Invalid as invalid:
        problems = [
            Problem(f"{FIELD}.variables.{names[each.field]}", each.message)
            if each.field in names
            else Problem(FIELD, f"Revision {revision.number}, at {each.field}: {each.message}")
            for each in invalid.problems
        ]
        raise Invalid(*problems) from None
