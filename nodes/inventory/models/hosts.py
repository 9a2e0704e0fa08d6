from collections.abc import Callable

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models import Q

from clusters.models import Cluster
from clusters.models.clusters import refuse_other_tenants
from console.core.models import Change, Reconciled, User
from console.core.net import ssh
from console.core.values import names
from console.core.values.conditions import Condition
from console.core.values.problems import Conflict
from nodes.drivers.ssh import SshDriver
from nodes.models import CloudCredential, Node
from nodes.ssh import settings

from .base import DOWN, FREE, IN_USE, PENDING, WIPING, Located
from .places import HostCluster

PORT = [MinValueValidator(1), MaxValueValidator(65535)]
# The types of a host's conditions. Fit means that it passed the preflight.
SSH, FIT, WIPED = "SSH", "Fit", "Wiped"
#: A host that fails one of these shows a warning, and is still lent.
SERVICES = ("Port", "AuthorizerPort", "Certificate")
#: These cannot change while the host is a node, since they are in the node's settings and certificates.
FIXED_ONCE_USED = ("fqdn", "ssh_port", "ssh_user", "internal_address")
AGENT_FIELDS = ("port", "authorizer_port", "certificate")


def _read_certificates(text: str) -> str:
    if "PRIVATE KEY" in text:
        raise ValueError("This holds a private key. Give only the certificate.")
    try:
        certificates = x509.load_pem_x509_certificates(text.encode())
    except ValueError:
        raise ValueError("Enter a certificate in PEM, from its -----BEGIN line to its -----END line.") from None
    return "".join(certificate.public_bytes(Encoding.PEM).decode() for certificate in certificates).strip()


READERS: dict[str, Callable[[str], str]] = {
    "fqdn": settings.read_address,
    "ssh_user": settings.read_user,
    "internal_address": settings.read_internal_address,
    "host_key_fingerprint": settings.read_fingerprint,
    "certificate": _read_certificates,
}


class Host(Located, Reconciled):
    plural = "hosts"
    spec_fields = (
        *Located.spec_fields,
        "host_cluster",
        *FIXED_ONCE_USED,
        "credential",
        "host_key_fingerprint",
        *AGENT_FIELDS,
    )
    derived_fields = ("trusted", "host_key", "conditions")
    display_related = (*Located.display_related, "host_cluster__tenant", "credential__tenant", "node__cluster__tenant")
    display_deferred = (
        *CloudCredential.slow_columns("credential"),
        *Node.slow_columns("node"),
        *Cluster.slow_columns("node__cluster"),
    )

    host_cluster = models.ForeignKey(HostCluster, null=True, blank=True, on_delete=models.PROTECT, related_name="hosts")
    fqdn = models.CharField("address", max_length=253, help_text="An IP address or a name.")
    ssh_port = models.IntegerField("SSH port", default=22, validators=PORT)
    ssh_user = models.CharField(
        "SSH user", max_length=64, default="root", help_text="root, or a user who may use sudo with no password."
    )
    credential = models.ForeignKey(
        CloudCredential,
        verbose_name="SSH key",
        null=True,
        blank=True,
        on_delete=models.PROTECT,
        related_name="hosts",
        help_text="A host is lent only once Moorage can sign in to it.",
    )
    host_key_fingerprint = models.CharField(
        max_length=400,
        blank=True,
        help_text="By default it is pinned at first contact. Give it to check that, or to accept a new key.",
    )
    internal_address = models.CharField(
        max_length=64,
        blank=True,
        help_text="Where other nodes reach it. By default, the host's own address on the SSH connection.",
    )
    port = models.IntegerField(
        "agent port",
        null=True,
        blank=True,
        validators=PORT,
        help_text="The port of its management agent, if it has one.",
    )
    authorizer_port = models.IntegerField(
        null=True, blank=True, validators=PORT, help_text="The management agent's authentication port."
    )
    certificate = models.TextField(
        blank=True,
        max_length=20_000,
        help_text="In PEM: the certificate that the agent's port must present, or its CA's.",
    )

    #: Whether a superuser supplied the address and its ports.
    trusted = models.BooleanField(default=False, editable=False)
    host_key = models.TextField(default="", editable=False)
    #: As last probed: `system`, `architecture` and `internalAddress`.
    facts = models.JSONField(default=dict, editable=False)
    #: The uid and the name of the node in the host's ownership mark, which another console may have written.
    marked_uid = models.CharField(max_length=64, default="", editable=False)
    marked_name = models.CharField(max_length=200, default="", editable=False)

    #: The uid of the node that it is lent to. It outlives that node, until the host is wiped.
    claim = models.UUIDField(null=True, unique=True, editable=False)
    node = models.OneToOneField(Node, null=True, on_delete=models.SET_NULL, related_name="lent_host", editable=False)
    #: Whether its node was deleted without wiping it, so that its own reconciler must.
    is_abandoned = models.BooleanField(default=False, editable=False)

    class Meta(Located.Meta):
        constraints = [
            *Located.Meta.constraints,
            models.UniqueConstraint(fields=["tenant", "fqdn", "ssh_port"], name="inventory_host_address"),
            models.CheckConstraint(
                condition=Q(node=None) | Q(claim__isnull=False, node=models.F("claim")), name="inventory_host_claim"
            ),
        ]

    @staticmethod
    def validate_name(name: str) -> None:
        if not names.is_dns_name(name):
            raise ValidationError(
                "Use lower-case letters, digits, hyphens and dots, starting and ending with a letter or digit."
            )

    def fill_defaults(self, change: Change) -> None:
        self.ssh_user = self.ssh_user or "root"
        if self.host_cluster and not self.location_id:
            self.location = self.host_cluster.location

    def admit(self, change: Change) -> None:
        super().admit(change)
        for name, read in READERS.items():
            try:
                text = getattr(self, name)
                if text and change.is_valid(name):
                    setattr(self, name, read(text))
            except ValueError as error:
                change.refuse(name, str(error))
        self._admit_references(change)
        if change.is_valid("fqdn", "ssh_port"):
            self._admit_address(change)
        for name in (*FIXED_ONCE_USED, "credential_id", "host_key_fingerprint"):
            if change.old and getattr(self, name) != getattr(change.old, name):
                self.conditions = []  # a probe with the old settings must not make it free
                if name in FIXED_ONCE_USED and change.old.node_id:
                    change.refuse(name, f"This cannot change while the host is the node {change.old.holder}.")

    def admit_deletion(self, actor: User | None) -> None:
        if self.node_id:
            raise Conflict(f"The host '{self}' is in use by node {self.holder}.")

    def compute_phase(self) -> str:
        login, fit = self.condition(SSH).status, self.condition(FIT).status
        if login is False or self.condition(WIPED).status is False:
            return DOWN
        if self.is_abandoned:
            return WIPING
        if self.claim or self.marked_uid:
            return IN_USE
        if fit is False:
            return DOWN
        return FREE if login and fit else PENDING

    def hop(self) -> ssh.Hop | None:
        """Return how to reach the host over SSH, or None if it has no key."""
        if not self.credential_id:
            return None
        key = CloudCredential.objects.select_related("driver").get(pk=self.credential_id).settings
        return ssh.Hop(
            address=self.fqdn,
            port=self.ssh_port,
            user=self.ssh_user,
            key=key.ssh_key,
            certificate=key.ssh_cert,
            host_key=self.host_key,
            fingerprint=self.host_key_fingerprint,
            trusted=self.trusted,
        )

    @property
    def holder(self) -> str:
        return f"{self.node.cluster}/{self.node}" if self.node else self.marked_name

    @property
    def all_tags(self) -> dict[str, str]:
        """Its own tags, merged over those of its host cluster and its location."""
        return self.location.tags | (self.host_cluster.tags if self.host_cluster else {}) | self.tags

    @property
    def pinned_fingerprint(self) -> str:
        return ssh.fingerprint(self.host_key) if self.host_key else ""

    @property
    def faults(self) -> list[Condition]:
        conditions = map(self.condition, (WIPED, SSH, FIT, *SERVICES))
        return [condition for condition in conditions if condition.status is False]

    @property
    def status_message(self) -> str:
        if faults := self.faults:
            return faults[0].message.partition("\n")[0]
        return self.condition(SSH).message if self.state == PENDING else ""

    @property
    def health(self) -> str:
        if self.state == DOWN:
            return "CRITICAL"
        if self.faults:
            return "WARNING"
        return "NOTKNOWN" if self.state == PENDING else "OK"

    @property
    def statuses(self) -> dict[str, str]:
        statuses = super().statuses
        login = self.condition(SSH)
        if login.reason == ssh.UNREACHABLE:
            statuses["RunningState"] = "Inactive"
        else:
            statuses["RunningState"] = "Active" if login.status else "Unknown"
        for probe in map(self.condition, (SSH, *SERVICES)):
            if probe.reason:
                statuses[probe.type] = "OK" if probe.status else probe.message
        if info := ", ".join(filter(None, map(self.facts.get, ("system", "architecture")))):
            statuses["Info"] = info
        return statuses

    def _admit_references(self, change: Change) -> None:
        refuse_other_tenants(self, change, "host_cluster", "credential")
        cluster = self.host_cluster
        if cluster and change.is_valid("location", "host_cluster") and cluster.location_id != self.location_id:
            change.refuse("host_cluster", f"This host cluster is in the location '{cluster.location}'.")
        if self.credential and change.is_valid("credential") and self.credential.driver.name != SshDriver.name:
            change.refuse("credential", f"This is a credential of '{self.credential.driver}', not an SSH key.")

    def _admit_address(self, change: Change) -> None:
        old = change.old
        if not old or (old.fqdn, old.ssh_port) != (self.fqdn, self.ssh_port):
            if same := Host.objects.filter(tenant=self.tenant_id, fqdn=self.fqdn, ssh_port=self.ssh_port).first():
                change.refuse("fqdn", f"This is already the address of the host '{same}'.")
            self.host_key = ""
        connection_fields = ("fqdn", "ssh_port", "port", "authorizer_port")
        if not old or any(getattr(old, name) != getattr(self, name) for name in connection_fields):
            self.trusted = change.by_superuser and (not old or old.trusted or old.fqdn != self.fqdn)
