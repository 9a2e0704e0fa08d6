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
        return _named(Tenant.objects.for_user(self.user), self.tenant_name)

    @cached_property
    def parent(self) -> Resource | None:
        model = self.model.parent_model()
        if not (model and self.parent_name):
            return None
        return Scope(self.user, model, self.tenant_name, "").get(self.parent_name)

    def rows(self) -> ResourceQuerySet:
        """A superuser who names no tenant lists them all."""
        rows: ResourceQuerySet = self.model.objects.for_user(self.user).for_display()
        if self.parent:
            return rows.filter(**{str(self.model.parent_field): self.parent})
        if not self.tenant_name:
            return rows
        tenant = self.tenant  # which must exist, even for a kind that all tenants share
        return rows.filter(tenant=tenant) if issubclass(self.model, TenantResource) else rows

    def get(self, name: str) -> Any:
        return _named(self._namesakes(), name)

    def find(self, names: Iterable[str]) -> dict[str, Any]:
        """Those that exist, by name. A parent or a tenant that is missing raises."""
        return {obj.name: obj for obj in self._namesakes().filter(name__in=names).order_by()}

    def handle(self, name: str) -> Any:
        """As `get`, but only enough of the object to lock it by."""
        if not issubclass(self.model, TenantResource) or "tenant" not in self.model.lookup_scope():
            return self.get(name)
        below = {f"{self.model.parent_field}__name": self.parent_name} if self.parent_name else {}
        rows = self.model.objects.for_user(self.user).filter(tenant=self.tenant, name=name, **below)
        return next(iter(rows.only("name", "tenant").order_by()), None) or self.get(name)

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
        parent_is_open = not self.parent or (not self.parent.deleted_at and self.parent.is_open_to(self.user, "fill"))
        return parent_is_open and self.model.may_be_created_by(self.user)

    def _namesakes(self) -> ResourceQuerySet:
        by_tenant = "tenant" in self.model.name_scope and not self.parent
        return self.rows().filter(tenant=self.tenant) if by_tenant else self.rows()


def choices(user: User, model: type[Resource], tenant: Tenant | None) -> ResourceQuerySet:
    """What a reference from an object in this tenant may name."""
    rows: ResourceQuerySet = model.objects.for_user(user).for_display().filter(deleted_at=None)
    return rows.filter(tenant=tenant) if issubclass(model, TenantResource) else rows


def _named(rows: ResourceQuerySet, name: str) -> Any:
    if found := rows.filter(name=name).first():
        return found
    raise Http404(no_such(rows.model.noun(), name))
