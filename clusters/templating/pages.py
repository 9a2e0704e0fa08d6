"""The pages that make a cluster from a template and change its variables, and the panels of both kinds."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from clusters.models import Cluster, ClusterTemplate, TemplateRevision
from clusters.values.templates import Content, Value
from console.core import kinds
from console.core.formats import yaml
from console.core.forms.base import require_consent
from console.core.models import User
from console.core.pages.base import KindPage, Page
from console.core.pages.frame import trail
from console.core.pages.reading import TabPage
from console.core.resource import lookup, writes
from console.core.values.problems import Conflict, Invalid

from . import applying, differences
from .forms import NewClusterForm, VariablesForm

MAX_SHOWN = 50


class ChooseTemplate(Page):
    template_name = "clusters/clustertemplate/choose.html"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        scope = lookup.Scope.of(self.request, ClusterTemplate, {})
        templates = lookup.choices(self.user, ClusterTemplate, scope.tenant)
        if not (templates or self.user.is_staff):
            raise PermissionDenied("You may not create clusters here.")
        return super().get_context_data(templates=templates, trail=trail(kinds.of(Cluster), None))


class VariablesPage(KindPage):
    template_name = "clusters/clustertemplate/variables_form.html"

    def make_form(self, data: Any = None) -> VariablesForm:
        raise NotImplementedError

    def save(self, form: VariablesForm) -> Cluster | None:
        """Return None if the form has to be shown again."""
        raise NotImplementedError

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        defaults = {"trail": trail(self.kind, None, self.object), "cancel_url": self.object.url()}
        return super().get_context_data(**{**defaults, "form": self.make_form(), **context})

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        form = self.make_form(request.POST)
        try:
            if form.is_valid() and (cluster := self.save(form)):
                return redirect(cluster)
        except Invalid as invalid:
            form.show(invalid)
        except Conflict as conflict:
            form.add_error(None, str(conflict))
        return self.render_to_response(self.get_context_data(form=form), status=400)


class CreateFromTemplate(VariablesPage):
    def make_form(self, data: Any = None) -> VariablesForm:
        if not may_use(self.user, self.object):
            raise PermissionDenied(f"Only {self.object.required_role('change', self.user)} or its creators can use it.")
        return NewClusterForm(self.object.content, {}, data)

    def save(self, form: VariablesForm) -> Cluster:
        template = {"name": self.object.name, "variables": form.values({})}
        document = {"metadata": {"name": form.cleaned_data["name"]}, "spec": {"template": template}}
        if description := form.cleaned_data["description"]:
            document["spec"]["description"] = description
        cluster = Cluster(tenant=self.object.tenant)
        created: Cluster = applying.serializer_of(Cluster).write(self.user, cluster, lambda _: document)
        return created

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        heading = f"Create a cluster from {self.object}"
        return super().get_context_data(
            heading=heading, lead=self.object.description, submit="Create cluster", **context
        )


class ChangeVariables(VariablesPage):
    """With `?latest=true`, it also moves the cluster to the latest revision. It shows what changes before it saves."""

    @cached_property
    def cluster(self) -> Cluster:
        cluster: Cluster = self.object
        writes.require_change(self.user, cluster)
        return cluster

    @cached_property
    def revision(self) -> TemplateRevision | None:
        template = self.cluster.template
        if template and (number := self.request.POST.get("revision", "")).isdecimal():
            return template.revision_numbered(int(number[:9]))
        return (
            template.revisions.first() if template and self.request.GET.get("latest") else self.cluster.applied_revision
        )

    @cached_property
    def changes(self) -> list[differences.Difference]:
        return self._changes_with(self.cluster.template_variables)

    def make_form(self, data: Any = None) -> VariablesForm:
        content = self.revision.content if self.revision else Content()
        return VariablesForm(content, self.cluster.template_variables, data)

    def save(self, form: VariablesForm) -> Cluster | None:
        if self.revision is None:
            raise Conflict("The cluster has no template.")
        old = self.cluster.template_variables
        values = self.revision.content.clean_values(form.values(old), f"{applying.FIELD}.variables")
        self.changes = self._changes_with(values)
        use = {"revision": self.revision.number, "variables": dict.fromkeys(old) | values}
        with writes.tenant_lock(self.cluster):
            with writes.dry_run():
                edited = applying.patch(self.user, self.cluster, {"template": use})
            if self.changes and self.request.POST.get("shown") != self._digest():
                form.add_error(None, "Nothing is saved yet. Check what changes, below, and save again.")
            require_consent(form, self.cluster, edited)
            return None if form.errors else applying.patch(self.user, self.cluster, {"template": use})

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        cluster, revision = self.cluster, self.revision
        heading = f"Variables of {cluster}"
        if revision and revision.number != cluster.template_revision:
            heading = f"Move {cluster} to revision {revision.number}"
        lead = "Pools and add-ons change at once. Nothing restarts until its plan is approved."
        return super().get_context_data(
            heading=heading,
            lead=lead if revision else "It has no template.",
            submit="Save",
            revision=revision,
            changes=self.changes,
            shown=self._digest(),
            **context,
        )

    def _changes_with(self, values: dict[str, Value]) -> list[differences.Difference]:
        if self.revision is None:
            return []
        return differences.between(applying.rendered(self.cluster), self.revision.content.render(values))

    def _digest(self) -> str:
        return hashlib.sha256(repr(self.changes).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ShownRevision:
    revision: TemplateRevision
    changes: list[str]


class RevisionsTab(TabPage):
    template_name = "clusters/clustertemplate/revisions.html"
    tab = "revisions"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        revisions = list(self.object.revisions.all()[: MAX_SHOWN + 1])
        shown = [ShownRevision(new, _changes(old.content, new.content)) for new, old in pairwise(revisions)]
        if revisions[-1].number == 1:
            shown.append(ShownRevision(revisions[-1], ["The first revision"]))
        return super().get_context_data(revisions=shown)


def may_use(user: User, template: ClusterTemplate) -> bool:
    return template.is_usable_by(user) and (user.is_superuser or not template.superuser_only)


def template_panel(user: User, template: ClusterTemplate) -> dict[str, Any]:
    content, clusters = template.content, template.clusters.for_user(user).for_display()
    return {
        "may_use": may_use(user, template),
        "variables": [(variable, content.default_of(variable)) for variable in content.variables],
        "content": yaml.dump({key: spec for key, spec in content.specs.items() if spec}),
        "clusters": clusters[:MAX_SHOWN],
        "has_outdated": clusters.exclude(template_revision=template.latest_revision).exists(),
    }


def cluster_panel(user: User, cluster: Cluster) -> dict[str, Any]:
    revision = cluster.applied_revision
    if revision is None:
        return {}
    content, values = revision.content, cluster.template_variables
    return {
        "template_values": [
            (each.title, values.get(each.name, content.default_of(each))) for each in content.variables
        ],
        "template_differences": differences.from_template(cluster),
    }


def _changes(old: Content, new: Content) -> list[str]:
    changes = list(map(str, differences.between(old.specs, new.specs)))
    before, after = ({variable.name: variable for variable in content.variables} for content in (old, new))
    for name in dict.fromkeys((*before, *after)):
        if before.get(name) != after.get(name):
            verb = "Change" if name in before and name in after else "Add" if name in after else "Remove"
            changes.append(f"{verb} the variable {name}")
    return changes
