"""The etcd of a cluster that the engine builds."""

from django.db import models
from django.db.models import Q

from clusters.models import Cluster
from clusters.models.clusters import InCluster
from clusters.pki import certificates
from console.core.models import Change, Reconciled, TenantResource, User
from console.core.values.problems import Conflict
from console.core.values.secrets import SecretField
from nodes.values.etcd.members import Member, Members

#: The condition that turns false when its database nears its quota.
HAS_SPACE = "HasSpace"


class EtcdCluster(InCluster, Reconciled):
    """It is named after its cluster and shares its lifetime. Creating one first supplies a certificate authority."""

    plural = "etcdclusters"
    path_to_cluster = "cluster__"
    spec_fields = ("ca_certificate", "ca_key")
    display_related = ("tenant", "cluster")
    display_deferred = Cluster.slow_columns("cluster")
    reserved_for_superusers = Q(cluster__superuser_only=True)

    cluster = models.OneToOneField(Cluster, null=True, on_delete=models.CASCADE, related_name="etcd", editable=False)
    ca_certificate = models.TextField(
        "CA certificate", blank=True, help_text="In PEM. Without one, Moorage makes its own."
    )
    ca_key = SecretField("CA key")

    members = models.JSONField(default=list, editable=False)
    #: Whether etcd has a member that belongs to no node, as after a forced deletion.
    has_strays = models.BooleanField(default=False, editable=False)
    #: The revision at which a full etcd was last compacted and defragmented.
    shrunk_revision = models.BigIntegerField(default=0, editable=False)
    checked_at = models.DateTimeField("last checked", null=True, editable=False)

    class Meta(TenantResource.Meta):
        verbose_name = "etcd cluster"
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="etcdcluster_name")]

    def fill_defaults(self, change: Change) -> None:
        if not self.ca_certificate.strip() and change.old and change.old.ca_key == self.ca_key:
            self.ca_certificate = self.ca_key = ""

    def admit(self, change: Change) -> None:
        before = (change.old.ca_certificate, change.old.ca_key) if change.old else ("", "")
        if before == (self.ca_certificate, self.ca_key):
            return
        if self.ca_certificate or self.ca_key:
            try:
                authority = certificates.read_authority(self.ca_certificate, self.ca_key)
            except ValueError as error:
                return change.refuse("ca_key" if "key" in str(error) else "ca_certificate", str(error))
            self.ca_certificate, self.ca_key = authority.certificate, authority.key
        is_built = change.old and change.old.cluster and change.old.cluster.build_started
        if is_built and before != (self.ca_certificate, self.ca_key):
            change.refuse("ca_certificate", "This cannot be changed once the cluster's build has started.")

    def admit_deletion(self, actor: User | None) -> None:
        if self.cluster_id:
            raise Conflict(f"This is the etcd of the cluster '{self.name}', and goes with it.")

    def compute_phase(self) -> str:
        ready = self.condition("Ready").status
        if not ready:
            return "Pending" if ready is None else "Unavailable"
        return "Ready" if self.condition("Healthy").status else "Degraded"

    @property
    def authority(self) -> certificates.KeyPair | None:
        return certificates.KeyPair(certificate=self.ca_certificate, key=self.ca_key) if self.ca_key else None

    @property
    def last_members(self) -> Members:
        """The members as last read from etcd."""
        return Members(tuple(Member(**row | {"alarms": tuple(row["alarms"])}) for row in self.members))

    @property
    def size(self) -> int:
        return max((member.size for member in self.last_members.all), default=0)

    @property
    def alarms(self) -> list[str]:
        return sorted({alarm for member in self.last_members.all for alarm in member.alarms})

    @property
    def is_full(self) -> bool:
        """Whether its only alarm is that of its quota."""
        return self.alarms == ["NOSPACE"]

    @property
    def statuses(self) -> dict[str, str]:
        return {str(member): member.status for member in self.last_members.all}

    @property
    def needs_defragmenting(self) -> bool:
        return not self.last_members.down and any(member.needs_defragmenting for member in self.last_members.voters)
