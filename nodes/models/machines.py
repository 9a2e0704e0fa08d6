"""The machine behind a node, which is made from a template or is a host of the user's own."""

import json
from typing import Any, ClassVar

from django.db import models

from console.core.models import Change
from console.core.net import ssh
from console.core.values import nested
from console.core.values.problems import REQUIRED, no_such
from console.core.values.secrets import SecretField, pack, unpack
from nodes.drivers.base import Driver, Machine
from nodes.drivers.ssh import SshDriver
from nodes.ssh import authority
from nodes.ssh.settings import Access, CustomConfig

from .credentials import CloudCredential, account_of
from .drivers import NodeDriver
from .roles import WithRoles
from .templates import NodeTemplate

#: These cannot change once a host has passed its preflight, since they are in certificates and its peers' settings.
FIXED_ONCE_USED = {"internal_address": "internalAddress", "docker_socket": "dockerSocket"}


class WithMachine(WithRoles):
    LOGIN_FIELDS: ClassVar[tuple[str, ...]] = ("custom_config", "host_secrets")
    #: The relations that `hop` and `machine` read.
    LOGIN_NEEDS: ClassVar[tuple[str, ...]] = ("credential", "bastion_credential")
    derived_fields = ("credential", "bastion_credential", "trusted", "host_key", "bastion_host_key")
    editable_while_deleting = LOGIN_FIELDS

    template = models.ForeignKey(NodeTemplate, null=True, blank=True, on_delete=models.PROTECT, related_name="nodes")
    custom_config = models.JSONField("host settings", null=True, blank=True)
    host_secrets = SecretField("SSH key")
    #: The template's credential when the machine was made, or an own host's stored key. Rotation reaches the node.
    credential = models.ForeignKey(
        CloudCredential, null=True, on_delete=models.PROTECT, related_name="nodes", editable=False
    )
    bastion_credential = models.ForeignKey(
        CloudCredential, null=True, on_delete=models.PROTECT, related_name="+", editable=False
    )
    #: Whether a superuser supplied the addresses that lead to it.
    trusted = models.BooleanField(default=False, editable=False)

    # A machine that a driver makes.
    template_snapshot = models.JSONField(null=True, editable=False)
    snapshot_secrets = SecretField(editable=False)
    driver_state = SecretField(editable=False)
    ssh_key = SecretField(editable=False)
    power = models.CharField(max_length=16, default="", editable=False)
    #: "on" or "off", until the reconciler has done it.
    power_request = models.CharField(max_length=16, default="", editable=False)

    # Any machine, once it has been reached.
    ssh_user = models.CharField(max_length=64, default="", editable=False)
    ssh_port = models.PositiveIntegerField(default=22, editable=False)
    host_key = models.TextField(default="", editable=False)
    bastion_host_key = models.TextField(default="", editable=False)
    address = models.CharField(max_length=253, default="", editable=False)
    internal_address = models.CharField(max_length=253, default="", editable=False)
    #: Set before an own host is first changed. Until then, removing the node leaves the host alone.
    host_claimed = models.BooleanField(default=False, editable=False)

    class Meta(WithRoles.Meta):
        abstract = True

    def admit_source(self, change: Change) -> None:
        was_own = change.old and change.old.is_own_host
        if change.old and was_own != self.is_own_host:
            change.refuse("custom_config", REQUIRED if was_own else "This cannot be given after creation.")
        elif self.is_own_host and self.template_id:
            change.refuse("custom_config", "Give a template or a host of your own, but not both.")
        elif self.is_own_host:
            with change.collecting():
                self._admit_own_host(change)
        elif not (change.old or self.template_id):
            change.refuse("template", "Name a template, or give customConfig for a host of your own.")

    @property
    def is_own_host(self) -> bool:
        return self.custom_config is not None

    @property
    def own_host(self) -> CustomConfig:
        return CustomConfig.restore(self.custom_config or {}, unpack(self.host_secrets))

    @property
    def hop(self) -> ssh.Hop:
        """How to reach the host over SSH. Once it is set up, each command first checks that it is still this node's."""
        if not self.condition("Saved").status:
            return self.unverified_hop
        return self.unverified_hop.model_copy(update={"owner": str(self.uid), "is_marked": self.host_claimed})

    @property
    def unverified_hop(self) -> ssh.Hop:
        """How to reach the host over SSH, without the check of its ownership mark."""
        if self.is_own_host:
            return self._hop(self.own_host, self.credential, self.host_key).model_copy(update={"via": self.bastion})
        signing_key = unpack(self.snapshot_secrets).get("authKey")
        return ssh.Hop(
            address=self.address,
            port=self.ssh_port,
            user=self.ssh_user,
            key=self.ssh_key,
            certificate=authority.issue_certificate(signing_key, self.ssh_key, self.ssh_user) if signing_key else "",
            host_key=self.host_key,
            trusted=self.trusted,
        )

    @property
    def bastion(self) -> ssh.Hop | None:
        if not (self.custom_config or {}).get("bastion"):
            return None
        host = self.own_host
        assert host.bastion
        if host.bastion.ssh_key or self.bastion_credential:
            return self._hop(host.bastion, self.bastion_credential, self.bastion_host_key)
        shared = host.bastion.model_copy(update={"ssh_key": host.ssh_key, "ssh_cert": host.ssh_cert})
        return self._hop(shared, self.credential, self.bastion_host_key)

    @property
    def pins(self) -> list[tuple[str, str]]:
        """The title and the fingerprint of each pinned host key."""
        keys = {"Host key": self.host_key, "Bastion's host key": self.bastion_host_key}
        return [(title, ssh.fingerprint(key)) for title, key in keys.items() if key]

    @property
    def driver(self) -> Driver[Any]:
        assert self.template
        return self.template.implementation

    @property
    def machine(self) -> Machine[Any]:
        assert self.template_snapshot
        secrets = unpack(self.snapshot_secrets).get("config", {})
        return Machine(
            uid=self.uid,
            hostname=self.name,
            cluster=self.cluster_id,
            config=self.driver.config_schema.restore(self.template_snapshot["config"], secrets),
            account=account_of(self.credential and self.credential.verified, self.tenant_id, self.trusted),
            authorized_key=ssh.public_text(ssh.load_key(self.ssh_key)),
            state=json.loads(self.driver_state),
        )

    @property
    def has_power_switch(self) -> bool:
        is_created = bool(self.template_snapshot and self.condition("Saved").status)
        return is_created and not (self.deleted_at or self.driver.lends)

    def _hop(self, access: Access, credential: CloudCredential | None, pinned: str) -> ssh.Hop:
        key = credential.settings if credential else access
        return ssh.Hop(
            address=access.address,
            port=access.port,
            user=access.user,
            key=key.ssh_key,
            certificate=key.ssh_cert,
            host_key=pinned,
            fingerprint=access.host_key_fingerprint,
            trusted=self.trusted,
        )

    def _admit_own_host(self, change: Change) -> None:
        given = self.custom_config or {}
        retained = _retained_keys(given, unpack(self.host_secrets))
        host = nested.parse(CustomConfig, nested.merge_patch(given, retained), "custom_config")
        self.custom_config, secrets = host.split()
        self.host_secrets = pack(secrets)
        if not (host.ssh_key or host.ssh_credential):
            change.refuse("custom_config.sshKey", "Give a private key, or name a stored one.")
        self.credential = self._ssh_credential(change, host, "custom_config")
        self.bastion_credential = self._ssh_credential(change, host.bastion, "custom_config.bastion")
        if not change.old and not NodeDriver.objects.filter(name=SshDriver.name, active=True).exists():
            change.refuse("custom_config", "The driver 'ssh' is inactive, so no host can be added.")
        before = change.old.own_host if change.old else None
        is_claimed = bool(before and change.old.host_claimed)
        if not before or _route(before) != _route(host):
            unchanged = {address for address, _ in _route(host)} & {address for address, _ in _route(before or host)}
            if is_claimed and change.old.address != host.address:
                unchanged.add(change.old.address)  # it stays in use until the host has answered at the new one
            self.trusted = change.by_superuser and (not before or change.old.trusted or not unchanged)
            self._admit_route(change, host)
        if before and before.address != host.address:
            if is_claimed:
                self._admit_move(change, host)
            else:
                self.host_key = ""
        if before and _route(before)[1:] != _route(host)[1:]:
            self.bastion_host_key = ""
        if is_claimed:
            self._admit_fixed_settings(change, host)

    def _admit_fixed_settings(self, change: Change, host: CustomConfig) -> None:
        before = change.old.own_host
        if host.internal_address and host.internal_address == change.old.internal_address:
            # It may be spelt out later, as a file must once `address` no longer implies it.
            before = before.model_copy(update={"internal_address": host.internal_address})
        for name, key in FIXED_ONCE_USED.items():
            if getattr(before, name) != getattr(host, name):
                change.refuse(f"custom_config.{key}", "This cannot change once the host is being set up.")

    def _admit_move(self, change: Change, host: CustomConfig) -> None:
        """Validate a new address for a host that is in use. Its pinned key stays, and identifies it there."""
        if self.host_key and host.host_key_fingerprint not in ("", ssh.fingerprint(self.host_key)):
            change.refuse(
                "custom_config.hostKeyFingerprint",
                "A new address is used only under the pinned host key. For another machine, add another node.",
            )
        if host.address == str(self.cluster.rke.load_balancer_vip):
            change.refuse("custom_config.address", "This is the cluster's virtual address, which moves between hosts.")
        if self.control_plane and change.is_valid("custom_config"):
            # An API server is known by its address alone, whatever the SSH port or the bastion.
            peers = self.cluster.nodes.filter(control_plane=True, custom_config__address=host.address)
            if peer := peers.exclude(pk=self.pk).first():
                change.refuse("custom_config.address", f"The API server of {peer} is already at this address.")

    def _admit_route(self, change: Change, host: CustomConfig) -> None:
        others = type(self).objects.filter(tenant=self.cluster.tenant_id, custom_config__address=host.address)
        for other in others.exclude(pk=self.pk).select_related("cluster"):
            if _route(other.own_host) == _route(host):
                change.refuse("custom_config.address", f"This host is already the node {other.cluster}/{other}.")

    def _keeps_login(self, change: Change) -> bool:
        """Someone who may not use a stored key can keep it, but cannot point it at another host."""
        logins = []
        for host in (change.old.own_host, self.own_host) if change.old else ():
            logins.append([(hop.address, hop.port, hop.ssh_credential) for hop in (host, host.bastion) if hop])
        return bool(logins) and logins[0] == logins[1]

    def _ssh_credential(self, change: Change, access: Access | None, path: str) -> CloudCredential | None:
        if not (access and access.ssh_credential):
            return None
        rows = CloudCredential.objects.filter(tenant=self.cluster.tenant_id, name=access.ssh_credential)
        credential = rows.first()
        if not (credential and (credential.is_usable_by(change.actor) or self._keeps_login(change))):
            change.refuse(f"{path}.sshCredential", no_such(CloudCredential.noun(), access.ssh_credential))
        elif credential.driver.name != SshDriver.name:
            change.refuse(f"{path}.sshCredential", f"This is a credential of '{credential.driver}', not an SSH key.")
        return credential


def _route(host: CustomConfig) -> list[tuple[str, int]]:
    return [(hop.address, hop.port) for hop in (host, host.bastion) if hop]


def _retained_keys(given: Any, stored: dict[str, Any]) -> dict[str, Any]:
    """Return the stored keys that a write keeps: all that it omits, unless it names a credential or drops the hop."""
    if not isinstance(given, dict):
        return {}
    values = {key.lower(): value for key, value in given.items()}
    retained = {}
    if stored.get("sshKey") and not (values.get("sshcredential") or values.get("sshkey")):
        retained["sshKey"] = stored["sshKey"]
    if bastion := _retained_keys(values.get("bastion"), stored.get("bastion", {})):
        retained["bastion"] = bastion
    return retained
