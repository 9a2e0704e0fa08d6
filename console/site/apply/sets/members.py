"""Reads and records the members of a set."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from console.core import kinds
from console.core.models import Resource, Tenant, TenantResource, User
from console.core.values import names
from console.core.values.problems import Invalid, Problem, no_such
from console.site.apply.documents import Document, Options, Report
from console.site.apply.writer import Applied

from .models import SetMember


class NamedSet:
    def __init__(self, actor: User, options: Options) -> None:
        """Raises Invalid."""
        if not names.is_dns_label(options.set_name):
            raise Invalid(Problem("set", "Use up to 63 lower-case letters, digits and hyphens."))
        tenant = Tenant.objects.for_user(actor).filter(name=options.tenant).first() if options.tenant else actor.tenant
        if tenant is None:
            raise Invalid(Problem("tenant", no_such("tenant", options.tenant)))
        self.actor, self.tenant, self.name, self.adopts = actor, tenant, options.set_name, options.adopt
        self._rows = SetMember.objects.filter(tenant=tenant, set_name=self.name)

    def tenant_names(self) -> set[str]:
        """The tenants whose locks pruning needs."""
        found = {self.tenant.name}
        if self.actor.is_superuser:
            for model, uids in self._uids_by_model().items():
                if issubclass(model, TenantResource):
                    found.update(model.objects.filter(pk__in=uids).values_list("tenant__name", flat=True))
        return found

    def members(self) -> list[Resource]:
        """Returns the members that still exist, and forgets the others. Raises Invalid if the set is someone else's."""
        found: list[Resource] = []
        for model, uids in self._uids_by_model().items():
            visible = list(model.objects.for_user(self.actor).for_display().filter(pk__in=uids))
            if len(visible) < model.objects.filter(pk__in=uids).count():
                message = f"The set '{self.name}' holds objects that you cannot see. Choose another name."
                raise Invalid(Problem("set", message))
            found += visible
        self._rows.exclude(pk__in=[obj.pk for obj in found]).delete()
        return found

    def record(self, written: Mapping[Document, Applied], report: Report) -> None:
        """Adds the objects that the file created or adopts, and reports those that belong elsewhere."""
        stored = SetMember.objects.in_bulk([applied.obj.pk for applied in written.values()])
        added, outside = [], []
        for document, applied in written.items():
            obj, member = applied.obj, stored.get(applied.obj.pk)
            is_here = member is not None and member.tenant_id == self.tenant.pk
            if document.is_implied or applied.is_incidental or (member and is_here and member.set_name == self.name):
                continue
            if applied.action == "create" or (self.adopts and obj.is_accessible_to(self.actor, "change")):
                added.append(SetMember(uid=obj.pk, plural=obj.plural, tenant=self.tenant, set_name=self.name))
            elif self.adopts:
                message = f"You may not change this {obj.noun()}, so the set cannot adopt it."
                report.errors.append(document.locate(Problem("metadata.name", message)))
            elif member:
                other = f"the set '{member.set_name}'" if is_here else "a set of another tenant"
                message = f"This {obj.noun()} belongs to {other}, which could prune it. Leave it out, or adopt it."
                report.errors.append(document.locate(Problem("metadata.name", message)))
            else:
                outside.append(document)
        SetMember.objects.bulk_create(
            added, update_conflicts=True, unique_fields=["uid"], update_fields=["tenant", "set_name"]
        )
        if outside:
            more = f" So are {len(outside) - 1} more of the file's objects." if len(outside) > 1 else ""
            message = f"The set '{self.name}' did not make this, so it is never pruned unless it is adopted.{more}"
            report.warnings.append(outside[0].locate(Problem("metadata.name", message)))

    def _uids_by_model(self) -> dict[type[Resource], list[Any]]:
        uids = defaultdict(list)
        for plural, uid in self._rows.values_list("plural", "uid"):
            uids[kinds.by_plural()[plural].model].append(uid)
        return uids
