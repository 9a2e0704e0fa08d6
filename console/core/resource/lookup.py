"""Finds what a URL names, within what the user may see. Shared by pages and API."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.http import Http404

from console.core.models import Resource, ResourceQuerySet, Tenant, TenantResource, User
from console.core.values.problems import no_such

from . import frozen


@dataclass
class Scope:
    """The objects of one kind that a request can reach, given its user and the tenant and parent in its URL."""

    user: User
    model: type[Resource]
    #: From `?tenant=`.
    tenant_name: str
    parent_name: str

    @classmethod
    def of(cls, request: Any, model: type[Resource], path: Mapping[str, str]) -> "Scope":
        return cls(request.user, model, request.GET.get("tenant", ""), path.get("parent", ""))

    @cached_property
    def tenant(self) -> Tenant:
        if not self.tenant_name:
            return self.user.tenant
        return _get_or_404(Tenant.objects.for_user(self.user), self.tenant_name)

    @cached_property
    def parent(self) -> Resource | None:
        model = self.model.parent_model()
        if not (model and self.parent_name):
            return None
        return Scope(self.user, model, self.tenant_name, "").get(self.parent_name)

    def rows(self) -> ResourceQuerySet:
        """The visible rows. A superuser who names no tenant sees those of all tenants."""
        rows: ResourceQuerySet = self.model.objects.for_user(self.user).for_display()
        if self.parent:
            return rows.filter(**{str(self.model.parent_field): self.parent})
        if not self.tenant_name:
            return rows
        tenant = self.tenant  # raises Http404 if it is unknown, even for a kind that all tenants share
        return rows.filter(tenant=tenant) if issubclass(self.model, TenantResource) else rows

    def get(self, name: str) -> Any:
        return _get_or_404(self._rows_with_unique_names(), name)

    def find(self, names: Iterable[str]) -> dict[str, Any]:
        """Return the objects that exist, by name. Raises Http404 if the parent or the tenant does not exist."""
        return {obj.name: obj for obj in self._rows_with_unique_names().filter(name__in=names).order_by()}

    def get_for_lock(self, name: str) -> Any:
        """Like `get`, but load only the columns that are needed to lock the object."""
        if not issubclass(self.model, TenantResource) or "tenant" not in self.model.lookup_scope():
            return self.get(name)
        in_parent = {f"{self.model.parent_field}__name": self.parent_name} if self.parent_name else {}
        rows = self.model.objects.for_user(self.user).filter(tenant=self.tenant, name=name, **in_parent)
        return rows.only("name", "tenant").one() or self.get(name)

    def new(self) -> Any:
        obj = self.model()
        if self.parent:
            setattr(obj, str(self.model.parent_field), self.parent)
        if isinstance(obj, TenantResource):
            obj.tenant = (self.parent.owning_tenant if self.parent else None) or self.tenant
        return obj

    def may_create(self) -> bool:
        if self.parent and frozen.reason(self.parent, "fill"):
            return False
        parent_is_open = not self.parent or (
            not self.parent.deleted_at and self.parent.is_accessible_to(self.user, "fill")
        )
        return parent_is_open and self.model.may_be_created_by(self.user)

    def _rows_with_unique_names(self) -> ResourceQuerySet:
        by_tenant = "tenant" in self.model.name_scope and not self.parent
        return self.rows().filter(tenant=self.tenant) if by_tenant else self.rows()


def choices(user: User, model: type[Resource], tenant: Tenant | None) -> ResourceQuerySet:
    """Return the objects that a reference from an object in this tenant may name."""
    rows: ResourceQuerySet = model.objects.usable_by(user).for_display().filter(deleted_at=None)
    return rows.filter(tenant=tenant) if issubclass(model, TenantResource) else rows


def _get_or_404(rows: ResourceQuerySet, name: str) -> Any:
    if obj := rows.filter(name=name).one():
        return obj
    raise Http404(no_such(rows.model.noun(), name))
