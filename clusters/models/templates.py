"""A cluster template, its revisions, and what it adds to the clusters that come from it."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Any, ClassVar

from django.core.exceptions import PermissionDenied
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q
from django.utils import timezone

from clusters.values.templates import Content
from console.core.models import Change, GivesRoles, Role, User, Verb
from console.core.models.roles import fields_of, people_field
from console.core.values import groups
from console.core.values.problems import Conflict

CREATOR = Role("creator", "Makes clusters from the template, and owns them.")
#: The columns that a revision records.
CONTENT_FIELDS = ("cluster_spec", "node_pools", "add_ons", "variables")
#: True while a template's own values are being written.
is_applying: ContextVar[bool] = ContextVar("is_applying", default=False)


class ClusterTemplate(GivesRoles):
    ROLES = (CREATOR,)

    plural = "clustertemplates"
    spec_fields = ("description", *CONTENT_FIELDS, *fields_of(CREATOR), "max_clusters")
    derived_fields = ("latest_revision", "superuser_only")
    reserved_for_superusers = Q(superuser_only=True)
    #: Checks the content by creating a cluster from it in a dry run. The app sets it, since it needs the write path.
    try_out: ClassVar[Callable[["ClusterTemplate", Change], None]]

    description = models.CharField(max_length=500, blank=True)
    cluster_spec = models.JSONField("cluster", default=dict, blank=True)
    node_pools = models.JSONField(default=dict, blank=True)
    add_ons = models.JSONField("add-ons", default=dict, blank=True)
    variables = models.JSONField(default=list, blank=True)
    creators = people_field()
    creator_groups = groups.field()
    max_clusters = models.IntegerField(
        "clusters for each creator", default=1, validators=[MinValueValidator(1), MaxValueValidator(1000)]
    )

    latest_revision = models.PositiveIntegerField(default=0, editable=False)
    #: Whether a revision makes local hosts.
    superuser_only = models.BooleanField(default=False, editable=False)

    class Meta(GivesRoles.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="clustertemplate_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        if user.administers or verb != "view":
            return super().access_filter(user, verb)
        cluster_model: Any = cls._meta.get_field("clusters").related_model
        in_use = cluster_model.objects.filter(cluster_model.listing(user)).values("template")
        return cls.listing(user) | Q(pk__in=in_use)

    @classmethod
    def use_filter(cls, user: User) -> Q:
        return Q(tenant=user.tenant_id) if user.administers else cls.listing(user)

    def fill_defaults(self, change: Change) -> None:
        self.normalize_roles()

    def admit(self, change: Change) -> None:
        self.admit_roles(change)
        if not change.old or self.changed_from(change.old) & set(CONTENT_FIELDS):
            with change.collecting():
                ClusterTemplate.try_out(self, change)
        if not change.old or self.changed_from(change.old) & set(CONTENT_FIELDS):  # again, now that it is normalized
            self.latest_revision += 1
        if self.superuser_only and (self.creators or self.creator_groups):
            change.refuse("creators", "It makes hosts on the console's own machine, which are for superusers alone.")

    def revision_numbered(self, number: int) -> "TemplateRevision | None":
        return self.revisions.filter(number=number).first()

    @property
    def content(self) -> Content:
        return Content.model_validate(self.content_by_key)

    @property
    def content_by_key(self) -> dict[str, Any]:
        return dict(zip(Content.declared(), (getattr(self, name) for name in CONTENT_FIELDS), strict=True))

    @property
    def deletion_warning(self) -> str:
        return "All its revisions are lost."


class TemplateRevision(models.Model):
    """What a template said after one edit. It never changes."""

    template = models.ForeignKey(ClusterTemplate, on_delete=models.CASCADE, related_name="revisions")
    number = models.PositiveIntegerField()
    stored_content = models.JSONField()
    author = models.CharField(max_length=253, blank=True)
    #: Whether a superuser wrote it. Otherwise it is never applied with a superuser's rights.
    trusted = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        ordering = ["-number"]
        constraints = [models.UniqueConstraint(fields=["template", "number"], name="templaterevision_number")]

    def __str__(self) -> str:
        return f"{self.template} revision {self.number}"

    @cached_property
    def content(self) -> Content:
        return Content.model_validate(self.stored_content)

    @property
    def as_template(self) -> ClusterTemplate:
        """An unsaved template with this content."""
        keys = zip(CONTENT_FIELDS, Content.declared(), strict=True)
        return ClusterTemplate(**{column: self.stored_content[key] for column, key in keys})


class Templated(models.Model):
    """The Cluster columns that tie it to a template, and the rules that follow from that."""

    TEMPLATE_FIELDS: ClassVar[tuple[str, ...]] = ("template", "template_revision", "template_variables")
    #: Set by the tenancy app, which this one cannot import.
    platform_model: ClassVar[Any]

    template = models.ForeignKey(
        ClusterTemplate, null=True, blank=True, on_delete=models.PROTECT, related_name="clusters"
    )
    template_revision = models.IntegerField(null=True, blank=True)
    template_variables = models.JSONField(default=dict, blank=True)
    #: The creator whose limit it counts against.
    template_creator = models.ForeignKey(User, null=True, on_delete=models.SET_NULL, related_name="+", editable=False)

    #: What the write that returned this instance destroys among the cluster's pools and add-ons.
    lost_parts: Sequence[str] = ()
    tenant_id: Any

    class Meta:
        abstract = True

    @property
    def applied_revision(self) -> TemplateRevision | None:
        return self.template.revision_numbered(self.template_revision or 0) if self.template else None

    @property
    def tenant_requires_templates(self) -> bool:
        return bool(self.platform_model.objects.filter(tenant=self.tenant_id, require_templates=True).exists())

    def is_bound_to_template(self, actor: User | None) -> bool:
        """Whether this actor may change only what the template's variables allow."""
        if actor is None or self.template_id is None or is_applying.get():
            return False
        return not actor.is_staff or self.tenant_requires_templates

    def require_free_of_template(self, actor: User | None) -> None:
        if self.is_bound_to_template(actor):
            raise Conflict(self.why_bound)

    @property
    def why_bound(self) -> str:
        return f"The template '{self.template}' decides this. Change the cluster's variables, or the template."

    def admit_template(self, change: Change) -> None:
        if self.template is None:
            if self.template_variables or self.template_revision:
                change.refuse("template", "Name the template, or leave out its revision and variables.")
            return
        old = change.old if change.old and change.old.template_id == self.template_id else None
        latest = self.template.latest_revision
        if self.template_revision is None:
            self.template_revision = old.template_revision if old else latest
        revision = self.applied_revision
        if revision is None:
            return change.refuse("template_revision", f"The template's revisions go from 1 to {latest}.")
        is_moving = not old or old.template_revision != self.template_revision
        if is_moving and revision.number != latest and change.actor and not change.actor.is_staff:
            change.refuse("template_revision", f"Only an administrator can choose another revision than {latest}.")
        given = self.template_variables
        if old and is_moving:  # the new revision may lack a variable
            names = {variable.name for variable in revision.content.variables}
            given = {
                name: value for name, value in given.items() if name in names or name not in old.template_variables
            }
        with change.collecting():
            self.template_variables = revision.content.clean_values(given, "template_variables")

    def require_template_for_new(self, change: Change, *, is_owned: bool) -> None:
        if change.actor is None or is_applying.get():
            return
        if not change.actor.is_staff:
            raise PermissionDenied("You can create a cluster only from a template.")
        if is_owned and self.tenant_requires_templates:
            change.refuse("template", "This tenant makes every cluster from a template. Name one.")
