import re
from collections.abc import Callable
from typing import Any

from django.db import models
from django.db.models import Q

from clusters.models.clusters import OWNER, Cluster
from clusters.values.addressing import Addressing
from console.core.models import Change, User, Verb
from console.core.net import downloads, ssh
from console.core.values.nested import SettingError, Settings
from console.core.values.problems import Invalid, no_such
from console.core.values.secrets import SecretField, pack, unpack
from nodes.drivers.base import Account, Driver
from nodes.ssh import authority, keys
from nodes.values import template_digest

from .configured import Configured
from .credentials import CloudCredential, account_of
from .drivers import NodeDriver
from .runtime import RUNTIME_KEYS, TemplateRuntime

#: NodeCommonParams, apart from its secret: each column, and its key in the API and in a node's snapshot.
COMMON_KEYS = {
    "auth_certificate_authority": "authCertificateAuthority",
    "engine_install_url": "engineInstallURL",
    "docker_version": "dockerVersion",
    "use_internal_ip_address": "useInternalIpAddress",
    **RUNTIME_KEYS,
}
# Docker numbers its versions by the year.
FIRST_DOCKER_YEAR = 17


class NodeTemplate(TemplateRuntime, Configured):
    plural = "nodetemplates"
    spec_fields = (
        "display_name",
        "description",
        "credential",
        "auth_key",
        "engine_secrets",
        *Configured.CONFIG_FIELDS,
        *COMMON_KEYS,
    )
    fixed_fields = ("driver", "use_internal_ip_address")
    display_related = ("tenant", "driver", "credential")
    reserved_for_superusers = Q(superuser_only=True)

    display_name = models.CharField(max_length=200, blank=True)
    driver = models.ForeignKey(NodeDriver, on_delete=models.PROTECT, related_name="templates")
    credential = models.ForeignKey(
        CloudCredential, null=True, blank=True, on_delete=models.PROTECT, related_name="templates"
    )
    auth_certificate_authority = models.TextField(
        "SSH certificate authority",
        blank=True,
        max_length=keys.MAX_KEY_LENGTH,
        help_text="An SSH CA's public key. New machines accept logins with its certificates.",
    )
    auth_key = SecretField("authority's key", max_length=keys.MAX_KEY_LENGTH)
    engine_install_url = models.CharField(
        "runtime install script",
        max_length=2000,
        blank=True,
        validators=[downloads.validate_url],
        help_text="The URL of a script that installs containerd. By default, apt or dnf does where it is missing.",
    )
    docker_version = models.CharField(
        "containerd version", max_length=64, blank=True, help_text="Such as 1.7 or 1.7.24. By default, any."
    )
    use_internal_ip_address = models.BooleanField(
        "nodes talk over their internal addresses",
        default=True,
        help_text="If this is off, nodes use their public addresses.",
    )
    superuser_only = models.BooleanField(default=False, editable=False)
    #: The last sweep's machines that have Moorage's tag and no node. Null where the driver cannot list machines.
    orphans = models.JSONField(null=True, editable=False)

    class Meta(Configured.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="nodetemplate_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        if user.administers or verb != "view":
            return super().access_filter(user, verb)
        return cls._used_in(Cluster.listing(user))

    @classmethod
    def use_filter(cls, user: User) -> Q:
        """Root on a machine gives whatever its template gives it, so an owner uses only those that they have."""
        return Q(tenant=user.tenant_id) if user.administers else cls._used_in(Cluster.listing(user, OWNER))

    @classmethod
    def _used_in(cls, matching: Q) -> Q:
        clusters = Cluster.objects.filter(matching).order_by()
        return Q(pk__in=clusters.values("nodepools__template"))

    def admit(self, change: Change) -> None:
        self.admit_runtime(change)
        self._admit_authority(change)
        self.docker_version = self.docker_version.lower().removeprefix("v")
        if not re.fullmatch(r"([0-9]+(\.[0-9]+){0,2})?", self.docker_version):
            change.refuse("docker_version", "Enter a version of containerd, such as 1.7 or 1.7.24.")
        elif self.docker_version and int(self.docker_version.partition(".")[0]) >= FIRST_DOCKER_YEAR:
            change.refuse("docker_version", "This is a version of Docker. Enter one of containerd, such as 1.7.")
        if change.is_valid("driver"):
            self._admit_driver(change)

    def obstacle(self) -> str:
        if not self.driver.active:
            return f"The driver '{self.driver}' is inactive. A superuser can activate it."
        return super().obstacle() or self.implementation.unavailable(self.settings)

    def conflict(self, addressing: Addressing) -> str:
        try:
            return self.implementation.conflict(self.settings, addressing)
        except Invalid:
            return ""  # the template's conditions report invalid settings

    def snapshot(self) -> dict[str, Any]:
        """Return the columns that a node copies, so that later edits of the template do not affect it."""
        spec = {
            "displayName": self.display_name,
            "driver": self.driver.name,
            "cloudCredentialName": self.credential.name if self.credential else "",
            "config": self.config,
            **{key: getattr(self, column) for column, key in COMMON_KEYS.items()},
        }
        secrets = {
            "config": unpack(self.secret_config),
            "authKey": self.auth_key,
            "engineEnv": unpack(self.engine_secrets),
        }
        return {
            "template_snapshot": spec,
            "snapshot_secrets": pack({key: value for key, value in secrets.items() if value}),
            "credential": self.credential,
            "trusted": self.trusted and (self.credential is None or self.credential.trusted),
        }

    def diff_function(self) -> Callable[[Any], list[str]]:
        """Return a function that lists how a node differs from this template. It makes no network call."""
        desired = self._machine_settings()

        def differences(node: Any) -> list[str]:
            if not node.template_snapshot:  # the node has not copied its template yet
                return [] if node.template_id == self.pk else [f"template: {node.template} → {self}"]
            actual = template_digest.machine_settings(self.schema, node.template_snapshot, node.snapshot_secrets)
            return template_digest.differences(actual, desired)

        return differences

    @property
    def digest(self) -> str:
        return template_digest.digest(self._machine_settings())

    @property
    def status_message(self) -> str:
        if super().status_message or not self.orphans:
            return super().status_message
        count = len(self.orphans)
        return f"{count} tagged {'machines have' if count > 1 else 'machine has'} no node."

    @property
    def authority_fingerprint(self) -> str:
        return ssh.fingerprint(self.auth_certificate_authority)

    @property
    def implementation(self) -> Driver[Any]:
        driver = self.driver.implementation
        assert isinstance(driver, Driver)
        return driver

    @property
    def schema(self) -> type[Settings]:
        return self.implementation.config_schema

    @property
    def account(self) -> Account:
        return account_of(self.credential, self.tenant_id, self.trusted)

    def _machine_settings(self) -> dict[str, Any]:
        columns = self.snapshot()
        return template_digest.machine_settings(self.schema, columns["template_snapshot"], columns["snapshot_secrets"])

    def _admit_driver(self, change: Change) -> None:
        self.driver.require_use(change)
        driver = self.driver.implementation
        if not isinstance(driver, Driver):
            change.refuse(
                "driver", f"The driver '{self.driver}' makes no machines. Add hosts of your own to a cluster."
            )
            return
        self.superuser_only = driver.superuser_only
        if not change.old and not self.driver.active:
            change.refuse("driver", f"The driver '{self.driver}' is inactive.")
        elif not change.old and not (self.driver.builtin or (self.driver.installed and not self.driver.deleted_at)):
            change.refuse("driver", f"The driver '{self.driver}' is not installed, so its settings are not known.")
        if not (self.use_internal_ip_address or driver.can_use_public_address):
            change.refuse(
                "use_internal_ip_address", "This driver's machines reach each other only on their internal addresses."
            )
        self._admit_credential(change)
        self.config = self._without_credential_keys(self.config)
        if change.is_valid("driver"):
            with change.collecting():
                self.admit_config(change, self._without_credential_keys(unpack(self.secret_config)))
        if change.old and change.old.engine_install_url != self.engine_install_url and not change.by_superuser:
            self.trusted = False

    def _without_credential_keys(self, settings: dict[str, Any]) -> dict[str, Any]:
        """Drop the template's settings that its credential supplies."""
        if not self.credential:
            return settings
        supplied = {key.lower() for key in self.credential.schema.declared()}
        supplied &= {key.lower() for key in self.schema.declared()}
        return {key: value for key, value in settings.items() if key.lower() not in supplied}

    def _admit_credential(self, change: Change) -> None:
        if not change.is_valid("credential"):
            return
        if self.credential is None:
            if self.implementation.needs_credential:
                change.refuse("credential", f"The driver '{self.driver}' needs a credential.")
        elif self.credential.tenant_id != self.tenant_id:
            change.refuse("credential", no_such(self.credential.noun(), self.credential))
        elif self.credential.driver_id != self.driver_id:
            change.refuse("credential", f"This credential is for the driver '{self.credential.driver}'.")

    def _admit_authority(self, change: Change) -> None:
        is_new_key = self.auth_key != (change.old.auth_key if change.old else "")
        try:
            if self.auth_key and is_new_key:
                self.auth_key = keys.open_key(self.auth_key, "", "auth_key")
        except SettingError as error:
            change.refuse("auth_key", str(error) if error.key == "auth_key" else "Give the key without a passphrase.")
            return
        derived = ssh.public_text(ssh.load_key(self.auth_key)) if self.auth_key else ""
        try:
            given = self.auth_certificate_authority and authority.public_key(self.auth_certificate_authority)
        except ValueError as error:
            change.refuse("auth_certificate_authority", str(error))
            return
        if is_new_key and given not in ("", derived, change.old and change.old.auth_certificate_authority):
            change.refuse("auth_key", "This is not the key of that certificate authority.")
        elif not is_new_key and given != derived:
            self.auth_key = ""  # its authority was removed or replaced
        self.auth_certificate_authority = derived if is_new_key else given
