"""Where hosts are: in a location, and optionally in one of its host clusters."""

from typing import Any, ClassVar

from django.db import models

from console.core.models import Change, Reconciled, ResourceQuerySet, User
from console.core.resource.deletion import MAX_NAMED
from console.core.values.problems import Conflict
from nodes.inventory.settings import DRIVER
from nodes.models import NodeTemplate
from nodes.ssh.settings import read_address

from .base import DOWN, HOST_PHASES, PENDING, Located, SiteResource, health_of


class WithHosts(SiteResource, Reconciled):
    #: The key by which a node template names it.
    setting: ClassVar[str]

    #: The number of its hosts in each phase.
    host_counts = models.JSONField(default=dict, editable=False)

    hosts: Any

    class Meta(SiteResource.Meta):
        abstract = True

    def admit_deletion(self, actor: User | None) -> None:
        """Refuse while templates name it. Hosts have a foreign key, which is checked elsewhere and reported first."""
        templates = [f"node template {template}" for template in self.templates[:MAX_NAMED]]
        if templates and not self.hosts.exists():
            raise Conflict(f"The {self.noun()} '{self.name}' is in use by {', '.join(templates)}.")

    @property
    def templates(self) -> ResourceQuerySet[NodeTemplate]:
        named = {"driver__name": DRIVER, f"config__{self.setting}": self.name}
        return NodeTemplate.objects.for_display().filter(tenant=self.tenant_id, **named)

    @property
    def host_count(self) -> int:
        return sum(self.host_counts.values())

    @property
    def phase_counts(self) -> list[tuple[str, int]]:
        return [(phase, self.host_counts[phase]) for phase in HOST_PHASES if phase in self.host_counts]

    @property
    def health(self) -> str:
        return health_of(self.host_counts.get(DOWN, 0), self.host_count - self.host_counts.get(PENDING, 0))

    @property
    def status_message(self) -> str:
        down = self.host_counts.get(DOWN, 0)
        return f"{down} of {self.host_count} hosts {'is' if down == 1 else 'are'} down." if down else ""


class Location(WithHosts):
    plural = "locations"
    setting = "location"


class HostCluster(WithHosts, Located):
    """Hosts that may fail together, such as those of one rack or of one cluster of hypervisors."""

    plural = "hostclusters"
    setting = "hostCluster"
    spec_fields = (*Located.spec_fields, "fqdn")

    fqdn = models.CharField(
        "address",
        max_length=253,
        blank=True,
        help_text="The name that its hosts share, if they have one. Moorage checks that it resolves.",
    )

    class Meta(Located.Meta):
        verbose_name = "host cluster"

    def admit(self, change: Change) -> None:
        super().admit(change)
        try:
            self.fqdn = self.fqdn and read_address(self.fqdn)
        except ValueError:
            change.refuse("fqdn", "Enter an IP address or a host name.")

    def compute_phase(self) -> str:
        return {"OK": "Ready", "WARNING": "Degraded", "CRITICAL": DOWN}.get(self.health, PENDING)

    @property
    def health(self) -> str:
        of_hosts = super().health
        return "WARNING" if self.condition("Resolves").status is False and of_hosts != "CRITICAL" else of_hosts

    @property
    def status_message(self) -> str:
        resolves = self.condition("Resolves")
        return super().status_message or (resolves.message if resolves.status is False else "")

    @property
    def host_names(self) -> list[str]:
        return list(self.hosts.values_list("name", flat=True))
