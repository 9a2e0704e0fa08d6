"""A service account: an identity for a program, which belongs to a tenant or to a project and never to a person."""

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q

from console.core.models import Change, TenantResource, User, Verb
from console.core.values import names
from console.core.values.problems import Conflict, no_such

from .projects import MEMBER, Project


class ServiceAccount(TenantResource):
    """It acts as a hidden user, so every list of roles, the access filter and the audit trail need no case for it."""

    plural = "serviceaccounts"
    grants_access = True
    fixed_fields = ("project",)
    spec_fields = ("description", "is_enabled", "role", *fixed_fields)
    display_related = ("tenant", "project__tenant")

    description = models.CharField(max_length=200, blank=True, help_text="What uses it.")
    is_enabled = models.BooleanField("enabled", default=True, help_text="While it is disabled, no token of it works.")
    project = models.ForeignKey(
        Project,
        null=True,
        blank=True,
        on_delete=models.CASCADE,
        related_name="service_accounts",
        help_text="It then works only there, and the project's owners manage it.",
    )
    role = models.CharField(
        max_length=16,
        blank=True,
        choices=[(role.name, role.name.capitalize()) for role in Project.ROLES],
        help_text="Its role in that project. By default, member.",
    )
    #: Set in the transaction that creates the account.
    user = models.OneToOneField(User, null=True, on_delete=models.CASCADE, related_name="+", editable=False)

    class Meta(TenantResource.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="serviceaccount_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        if user.administers:
            return super().access_filter(user, verb)
        projects = Project.objects.filter(Project.access_filter(user, "view" if verb == "view" else "change"))
        in_projects = Q(project__in=projects.order_by().values("pk"))
        return in_projects | Q(user=user) if verb == "view" else in_projects

    @classmethod
    def may_be_created_by(cls, user: User) -> bool:
        if user.limits.is_restricted:
            return False
        return user.is_staff or Project.objects.for_user(user, "change").exists()

    def required_role(self, verb: Verb, refused: User) -> str:
        return "the project's owners" if self.project_id else "an administrator"

    def fill_defaults(self, change: Change) -> None:
        if self.project_id:
            self.role = self.role or MEMBER.name

    def admit(self, change: Change) -> None:
        actor = change.actor
        if actor and actor.pk == self.user_id and not self.is_enabled:
            change.refuse("is_enabled", "A service account cannot disable itself.")
        if self.role and not self.project_id:
            change.refuse(
                "role", f"Only a project's service account has this. List {self.user_name} in a role instead."
            )
        if change.old or not change.is_valid("project"):
            return
        if self.project is None:
            if actor and not actor.is_staff:
                raise PermissionDenied("Only an administrator can make a tenant's service account. Choose a project.")
        elif self.project.tenant_id != self.tenant_id:
            change.refuse("project", no_such("project", self.project.name))
        elif actor and not self.project.is_accessible_to(actor, "change"):
            raise PermissionDenied(f"Only its owners can add a service account to the project '{self.project}'.")
        else:
            Project.objects.get(pk=self.project.pk).require_editable()

    def admit_deletion(self, actor: User | None) -> None:
        if actor and actor.pk == self.user_id:
            raise Conflict("A service account cannot delete itself.")

    def compute_phase(self) -> str:
        return "Active" if self.is_enabled else "Disabled"

    @property
    def user_name(self) -> str:
        return names.account_name(self.tenant.name, self.name)

    @property
    def deletion_warning(self) -> str:
        return "Its tokens and kubeconfigs stop working, and it loses every role."
