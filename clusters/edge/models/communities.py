"""The Community model: a list of endpoints that get tunnels to each other."""

from collections.abc import Collection

from django.db import models

from clusters.edge.values import addresses
from console.core.models import Change, TenantResource
from console.core.values.problems import Problem, suggestion

from .clusters import EdgeCluster

MAX_WARNINGS = 20


class Community(TenantResource):
    plural = "communities"
    spec_fields = ("members",)
    derived_fields = ("unknown_members",)

    members = models.JSONField(default=list, blank=True)
    #: Members that match no endpoint. They are allowed, since a FabEdge cluster reports its endpoints after joining.
    unknown_members = models.JSONField(default=list, editable=False)

    class Meta(TenantResource.Meta):
        verbose_name_plural = "communities"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="community_name")]

    def admit(self, change: Change) -> None:
        with change.collecting():
            self.members = addresses.parse_field(addresses.parse_member, self.members, "members")
            self.set_unknown_members(self.endpoint_names())

    def compute_phase(self) -> str:
        known = set(self.members) - set(self.unknown_members)
        return "Active" if len({name.partition(".")[0] for name in known}) > 1 else "Waiting"

    def endpoint_names(self) -> set[str]:
        """Return the names of all endpoints in the tenant's mesh."""
        lists = EdgeCluster.in_mesh(self.tenant_id).values_list("endpoints", flat=True)
        return {endpoint["name"] for endpoints in lists for endpoint in endpoints}

    def set_unknown_members(self, known: Collection[str]) -> None:
        self.unknown_members = [name for name in self.members if name not in known]

    @property
    def warnings(self) -> list[Problem]:
        """A warning for each member that matches no endpoint right now, with the API's field paths."""
        known = self.endpoint_names()
        unknown = [(number, name) for number, name in enumerate(self.members) if name not in known]
        unused, message = known - set(self.members), "No endpoint is named '{}' yet, so it connects to nothing."
        return [
            Problem(f"spec.members.{number}", message.format(name) + suggestion(name, unused))
            for number, name in unknown[:MAX_WARNINGS]
        ]

    @property
    def deletion_warning(self) -> str:
        return "The tunnels between its members are cut, unless they share another community."

    @property
    def status_message(self) -> str:
        if unknown := self.unknown_members:
            more = f" and {len(unknown) - 3} more" if unknown[3:] else ""
            return f"No endpoint is named {', '.join(unknown[:3])}{more} yet."
        return "" if self.compute_phase() == "Active" else "It needs endpoints of two clusters."
