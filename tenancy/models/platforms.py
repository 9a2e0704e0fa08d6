from django.db import models

from console.core.models import Change, GivesRoles, Role, User
from console.core.models.roles import fields_of, people_field
from console.core.values import groups, names
from console.core.values.problems import Conflict

ADMINISTRATOR = Role("administrator", "Manages the tenant's users, clusters and projects.")
AUDITOR = Role("auditor", "Sees all of the tenant, its audit trail and its workloads, with no secret. Changes nothing.")


class Platform(GivesRoles):
    """A tenant's own settings. The list of administrators and each user's `is_administrator` flag are kept in sync."""

    ROLES = (ADMINISTRATOR, AUDITOR)
    ROLES_NEST = False  # a user's own page also adds to the administrators

    plural = "platforms"
    grants_access = True
    spec_fields = (*fields_of(*ROLES), "host_terminal", "require_templates")

    administrators = people_field(help_text="They manage the tenant's users, clusters and projects.")
    administrator_groups = groups.field()
    auditors = people_field()
    auditor_groups = groups.field()
    require_templates = models.BooleanField(
        "Require cluster templates",
        default=False,
        help_text="Every new cluster, unless it is imported, comes from a template and changes only through it.",
    )
    host_terminal = models.BooleanField(
        "Host terminals",
        default=False,
        help_text="Those who administer a cluster can open a root terminal on its hosts. Each session is audited.",
    )

    class Meta(GivesRoles.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant"], name="one_platform")]

    def fill_defaults(self, change: Change) -> None:
        self.normalize_roles()
        if not change.old:
            self.name = self.name or self.tenant.name
            current = self.users.filter(is_administrator=True).values_list("name", flat=True)
            self.administrators = self.administrators or list(current)

    def admit(self, change: Change) -> None:
        if not change.old and (other := Platform.objects.filter(tenant=self.tenant).first()):
            if change.is_valid("name"):
                change.refuse("tenant", f"The tenant '{self.tenant}' has the platform '{other}' already. Edit that.")
            return
        self.admit_roles(change, may_be_missing=self._future_administrators())
        actor = change.actor
        if actor and not actor.is_superuser:
            if actor.name not in self.administrators and not self.appoints_a_group_of(actor):
                field = "administrators" if actor.is_administrator else "administrator_groups"
                change.refuse(field, "You cannot take yourself off this list.")
            for name, is_listed in self.users.filter(is_superuser=True).values_list("name", "is_administrator"):
                if is_listed != (name in self.administrators):
                    change.refuse("administrators", f"Only a superuser can change the user '{name}'.")

    def admit_deletion(self, actor: User | None) -> None:
        if actor and not actor.is_superuser:
            raise Conflict("That would leave the tenant with no administrators. Only a superuser can do so.")

    def appoints_a_group_of(self, user: User) -> bool:
        return not set(self.administrator_groups).isdisjoint(user.groups)

    @property
    def users(self) -> models.QuerySet[User]:
        return User.objects.for_display().filter(tenant=self.tenant)

    @property
    def deletion_warning(self) -> str:
        return "Its administrators and auditors become ordinary users. The tenant and its contents stay."

    def _future_administrators(self) -> set[str]:
        """A tenant with no users yet may list administrators who have not been created yet."""
        if self.users.exists():
            return set()
        elsewhere = User.objects.filter(name__in=self.administrators).values_list("name", flat=True)
        return set(filter(names.is_user_name, self.administrators)) - set(elsewhere)
