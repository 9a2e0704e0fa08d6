"""Checks a template by making a cluster from it in a dry run, and records each new revision."""

import uuid
from dataclasses import replace
from typing import Any

from django.dispatch import receiver

from clusters.models import Cluster, ClusterTemplate, TemplateRevision
from clusters.models.clusters import PEOPLE_FIELDS
from clusters.models.templates import CONTENT_FIELDS
from clusters.values.templates import CLUSTER, Content, Spec
from console.core.models import Change, Resource, User
from console.core.resource import writes
from console.core.values import nested
from console.core.values.problems import Invalid, Problem
from console.core.values.secrets import SecretField

from . import applying

COLUMNS = dict(zip(Content.declared(), CONTENT_FIELDS, strict=True))
#: These belong to each cluster.
NOT_FOR_TEMPLATES = ("tenantID", "template", "importedConfig", "clusterName")
#: Moorage completes it, and a template that names 1.36 means its newest patch whenever it is used.
KEPT_AS_TYPED = ("kubernetesVersion",)
NO_SECRETS = "A template holds no secret, since its users can read it. Add this to each cluster afterwards."


def try_out(template: ClusterTemplate, change: Change) -> None:
    """Put the content in the form that the API returns, or raise Invalid."""
    try:
        content = nested.parse(Content, template.content_by_key, "content")
        _refuse_own_settings(content)
        with writes.dry_run():
            content, has_local_hosts = _create_sample(template, content, change.actor)
        if problems := list(content.variable_problems()):
            raise Invalid(*problems)
    except Invalid as invalid:
        raise Invalid(*map(_at_column, invalid.problems)) from None
    template.superuser_only |= has_local_hosts
    for key, value in content.stored().items():
        setattr(template, COLUMNS[key], value)


@receiver(writes.written, sender=ClusterTemplate)
def record_revision(obj: ClusterTemplate, actor: User | None, **_: Any) -> None:
    if obj.revision_numbered(obj.latest_revision):
        return
    earlier = obj.revision_numbered(obj.latest_revision - 1)
    # A superuser's small edit must not vouch for all that an administrator wrote before.
    is_trusted = (actor is None or actor.is_superuser) and (earlier is None or earlier.trusted or obj.superuser_only)
    TemplateRevision.objects.create(
        template=obj,
        number=obj.latest_revision,
        stored_content=obj.content_by_key,
        author=actor.name if actor else "",
        trusted=is_trusted,
    )


def _refuse_own_settings(content: Content) -> None:
    fields = applying.serializer_of(Cluster).fields["spec"].fields
    own = {*NOT_FOR_TEMPLATES, *(key for key, field in fields.items() if field.source in PEOPLE_FIELDS)}
    specs = {CLUSTER: content.cluster}
    specs |= {f"{key}.{name}": spec for key in applying.PARTS for name, spec in content.specs[key].items()}
    stated = [f"{path}.{key}" for path, spec in specs.items() for key in spec if key in own]
    if stated:
        raise Invalid(*(Problem(path, "This belongs to each cluster, and not to its template.") for path in stated))


def _create_sample(template: ClusterTemplate, content: Content, actor: User | None) -> tuple[Content, bool]:
    cluster = Cluster(tenant=template.tenant)
    document = {"metadata": {"name": f"sample-{uuid.uuid4().hex[:8]}"}, "spec": content.cluster}
    assert actor, "only people write templates"
    with applying.on_behalf_of(actor, cluster, is_trusted=True) as author:
        with applying.errors_below(CLUSTER):
            cluster = applying.serializer_of(Cluster).write(author, cluster, lambda _: document)
        applying.write_parts(author, cluster, Content().specs, content.specs)
    normal = {CLUSTER: _as_stored(cluster, content.cluster, CLUSTER)}
    for key in applying.PARTS:
        parts = applying.parts_of(cluster, key)
        normal[key] = {
            name: _as_stored(parts[name], spec, f"{key}.{name}") for name, spec in content.specs[key].items()
        }
    has_local_hosts = Cluster.objects.get(pk=cluster.pk).superuser_only
    return Content.model_validate({**normal, "variables": content.variables}), has_local_hosts


def _as_stored(obj: Resource, stated: Spec, path: str) -> Spec:
    spec = applying.serializer_of(type(obj)).writable(obj)["spec"]
    for column in obj.spec_fields:
        is_secret = isinstance(obj._meta.get_field(column), SecretField) and getattr(obj, column)
        if is_secret and spec.get(column) != getattr(obj, column):  # a manifest with no Secret is shown whole
            raise Invalid(Problem(path, NO_SECRETS))
    return _pick(spec, stated)


def _pick(stored: Spec, stated: Spec) -> Spec:
    """Return the stated settings, with the spelling and the types that they are stored in."""
    spellings = {key.lower(): key for key in stored}
    picked: Spec = {}
    for typed_key, value in stated.items():
        key = typed_key if typed_key in stored else spellings.get(typed_key.lower(), typed_key)
        if value is None:
            continue
        if key in KEPT_AS_TYPED:
            picked[key] = str(value)
        elif isinstance(value, dict) and isinstance(stored.get(key), dict):
            picked[key] = _pick(stored[key], value)
        else:
            picked[key] = stored.get(key, value)
    return picked


def _at_column(problem: Problem) -> Problem:
    key, dot, rest = problem.field.removeprefix("content.").partition(".")
    return replace(problem, field=f"{COLUMNS.get(key, key)}{dot}{rest}")
