"""The base of the kinds that give roles to users and groups: platforms, clusters, projects and cluster templates."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.utils.text import get_text_list

from console.core.db import batching
from console.core.values import groups, names
from console.core.values.problems import Invalid, Problem, no_such

from .people import TenantResource, User
from .resource import NOTHING, Change

MAX_PEOPLE = 1000
MAX_REPORTED = 10


@dataclass(frozen=True)
class Role:
    name: str
    #: What it allows, as a sentence for the pages about access.
    rights: str

    @property
    def users_field(self) -> str:
        return f"{self.name}s"

    @property
    def groups_field(self) -> str:
        return f"{self.name}_groups"

    @property
    def with_article(self) -> str:
        return f"{'an' if self.name[0] in 'aeio' else 'a'} {self.name}"


def people_field(**options: Any) -> Any:
    """Return a field for a list of user names. Names are global and immutable, so they can serve as keys."""
    return ArrayField(models.CharField(max_length=253), default=list, blank=True, **options)


def fields_of(*roles: Role) -> tuple[str, ...]:
    return (*(role.users_field for role in roles), *(role.groups_field for role in roles))


class GivesRoles(TenantResource):
    """An object with two lists for each of its roles: `owners` names users, and `owner_groups` names groups.

    A subclass sets `ROLES`, declares those fields, calls `normalize_roles` and `admit_roles` from its hooks, and builds
    its `access_filter` on `listing`. A deleted user is taken off its lists, and the pages about access show them.
    """

    #: Strongest first.
    ROLES: ClassVar[tuple[Role, ...]]
    #: Whether each role includes the weaker ones, so that a name belongs on one list only.
    ROLES_NEST: ClassVar[bool] = True

    class Meta(TenantResource.Meta):
        abstract = True

    @classmethod
    def listing(cls, user: User, *roles: Role) -> Q:
        """Match the objects that give the user one of these roles, or any role, by name or through a group."""
        matches = NOTHING
        for role in roles or cls.ROLES:
            matches |= Q(**{f"{role.users_field}__contains": [user.name]})
            if user.groups:
                matches |= Q(**{f"{role.groups_field}__overlap": user.groups})
        return Q(matches, tenant=user.tenant_id)

    def holders_filter(self, role: Role) -> Q:
        """Match the users to whom this object gives the role. It is the reverse of `listing`."""
        named, grouped = getattr(self, role.users_field), getattr(self, role.groups_field)
        return Q(Q(name__in=named) | (Q(groups__overlap=grouped) if grouped else NOTHING), tenant=self.tenant_id)

    def holders(self, *roles: Role) -> models.QuerySet[User]:
        return User.objects.filter(Q(*map(self.holders_filter, roles or self.ROLES), _connector=Q.OR))

    def holders_among(self, users: Iterable[User], role: Role) -> list[User]:
        """The same as `holders`, for users of its tenant that have been read already."""
        named, grouped = set(getattr(self, role.users_field)), set(getattr(self, role.groups_field))
        return [user for user in users if user.name in named or not grouped.isdisjoint(user.groups)]

    def names_user(self, name: str) -> bool:
        return any(name in getattr(self, role.users_field) for role in self.ROLES)

    def set_role(self, name: str, role_name: str, *, is_group: bool = False) -> None:
        """Give a user or a group this role and no other. An empty role takes them off the lists."""
        if role_name not in ("", *(role.name for role in self.ROLES)):
            raise Invalid(Problem("role", f"Choose {get_text_list([role.name for role in self.ROLES])}."))
        name = name.strip() if is_group else name.strip().lower()
        for role in self.ROLES:
            field = role.groups_field if is_group else role.users_field
            others = [other for other in getattr(self, field) if other != name]
            setattr(self, field, [*others, name] if role.name == role_name else others)

    def normalize_roles(self) -> None:
        for role in self.ROLES:
            typed = (name.strip().lower() for name in getattr(self, role.users_field))
            setattr(self, role.users_field, list(dict.fromkeys(filter(None, typed))))
            setattr(self, role.groups_field, groups.normalize(getattr(self, role.groups_field)))

    def admit_roles(self, change: Change, may_be_missing: Collection[str] = ()) -> None:
        """The strongest role may also name the users in `may_be_missing`, who do not exist yet."""
        for role in self.ROLES:
            self._admit_users(role.users_field, change, may_be_missing if role == self.ROLES[0] else ())
        for stronger, weaker in self._nested_pairs():
            for name in self._on_both(stronger.users_field, weaker.users_field):
                change.refuse(weaker.users_field, f"{name} is {stronger.with_article} already. List a person once.")
            for name in self._on_both(stronger.groups_field, weaker.groups_field):
                message = f"{name} is {stronger.with_article} group already. List a group once."
                change.refuse(weaker.groups_field, message)

    def changes_only_roles(self, old: Self) -> bool:
        return self.changed_from(old) <= set(fields_of(*self.ROLES))

    def only_revokes(self, old: Self) -> bool:
        """Whether the edit only takes access away, which nothing may prevent."""
        users: set[str] = set()
        in_groups: set[str] = set()
        for role in self.ROLES:
            users |= set(getattr(old, role.users_field))
            in_groups |= set(getattr(old, role.groups_field))
            if set(getattr(self, role.users_field)) - users or set(getattr(self, role.groups_field)) - in_groups:
                return False
        return self.changes_only_roles(old)

    def _nested_pairs(self) -> Iterator[tuple[Role, Role]]:
        for index, stronger in enumerate(self.ROLES if self.ROLES_NEST else ()):
            yield from ((stronger, weaker) for weaker in self.ROLES[index + 1 :])

    def _on_both(self, first: str, second: str) -> list[str]:
        return sorted(set(getattr(self, first)) & set(getattr(self, second)))[:MAX_REPORTED]

    def _admit_users(self, field: str, change: Change, may_be_missing: Collection[str]) -> None:
        listed = getattr(self, field)
        if len(listed) > MAX_PEOPLE:
            return change.refuse(field, f"At most {MAX_PEOPLE:,} people can be listed.")
        added = set(listed) - set(getattr(change.old, field, ())) - set(may_be_missing)
        if not added or batching.cached(("listable", self.tenant_id, *added), lambda: self._are_listable(added)):
            return
        known = dict(User.objects.filter(tenant=self.tenant_id, name__in=added).values_list("name", "project_uid"))
        for name in sorted(name for name in added if name not in known or known[name])[:MAX_REPORTED]:
            if name in known:  # those who manage it could otherwise use its tokens beyond their own project
                change.refuse(field, f"{name} belongs to a project, and has only the role that it names itself.")
            else:
                change.refuse(field, self._why_unknown(name))

    def _are_listable(self, names: set[str]) -> bool:
        return User.objects.filter(tenant=self.tenant_id, name__in=names, project_uid=None).count() == len(names)

    def _why_unknown(self, name: str) -> str:
        if names.is_account_name(name):
            return no_such("service account", name)
        account = names.account_name(self.tenant.name, name)
        is_account = User.objects.filter(name=account, project_uid=None).exists()
        return no_such("user", name) + (f" For the service account, write {account}." if is_account else "")
