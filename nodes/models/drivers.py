import re
from urllib.parse import urlsplit

from django.core.exceptions import PermissionDenied
from django.db import models
from django.db.models import Q

from console.core.models import NOTHING, Change, Reconciled, User, Verb
from console.core.net import downloads
from console.core.programs.sandbox import NO_SANDBOX
from console.core.values import names
from console.core.values.problems import REQUIRED, Conflict
from nodes.drivers import registry
from nodes.drivers.base import CredentialDriver
from nodes.drivers.plugin.driver import TIMEOUT, PluginDriver
from nodes.drivers.plugin.package import HASHES, Package
from nodes.drivers.plugin.release import Release

DOWNLOAD_FIELDS = ("download_url", "checksum", "whitelist_domains", "ui_url", "external_id")
MAX_DOMAINS = 50
MAX_TIMEOUT = 4 * 3600


class NodeDriver(Reconciled):
    plural = "nodedrivers"
    spec_fields = ("display_name", "description", "active", *DOWNLOAD_FIELDS)
    inverted_conditions = frozenset({"Inactive"})

    display_name = models.CharField(max_length=200, blank=True)
    description = models.CharField(max_length=500, blank=True)
    builtin = models.BooleanField("built in", default=False, editable=False)
    active = models.BooleanField(
        default=True, help_text="An inactive driver makes no machines, but still removes them."
    )
    download_url = models.CharField(
        "download URL",
        max_length=2000,
        blank=True,
        validators=[downloads.validate_url],
        help_text="A docker-machine-driver-* program for Linux: bare, or in a tar or a zip.",
    )
    checksum = models.CharField(
        max_length=400, blank=True, help_text="Of the download: SHA-256, SHA-512, SHA-1 or MD5. Empty skips the check."
    )
    whitelist_domains = models.JSONField("allowed domains", default=list, blank=True)
    ui_url = models.CharField(
        "link",
        max_length=2000,
        blank=True,
        validators=[downloads.validate_url],
        help_text="A page about the driver. Moorage links to it, and loads nothing from it.",
    )
    external_id = models.CharField(
        "external ID", max_length=253, blank=True, help_text="Your own reference, which search finds."
    )
    #: The Release in use. It stays in use if a new version fails to install.
    installed = models.JSONField(null=True, editable=False)

    class Meta(Reconciled.Meta):
        constraints = [models.UniqueConstraint(fields=["name"], name="nodedriver_name")]

    @classmethod
    def access_filter(cls, user: User, verb: Verb) -> Q:
        return Q() if user.administers and verb == "view" else NOTHING

    def admit(self, change: Change) -> None:
        if self.builtin:
            for name in filter(self.serializable_value, DOWNLOAD_FIELDS):
                change.refuse(name, "A built-in driver is not downloaded, so it cannot have this.")
            return
        if not self.download_url:
            change.refuse("download_url", REQUIRED)
        self._admit_checksum(change)
        self._admit_domains(change)
        self._admit_annotations(change)

    def admit_deletion(self, actor: User | None) -> None:
        if self.builtin:
            raise Conflict("A built-in driver cannot be deleted. Make it inactive instead.")

    def compute_phase(self) -> str:
        if not self.active:
            return "Inactive"
        installed = self.condition("Installed")
        if self.installed and installed.reason != NO_SANDBOX:
            return "Active"
        if installed.status is False:
            return "Unavailable"
        return "Active" if self.builtin else "Installing"

    def require_use(self, change: Change) -> None:
        if self.implementation.superuser_only and not change.by_superuser:
            raise PermissionDenied(
                f"Only a superuser can use the driver '{self}': its hosts share the console's machine."
            )

    @property
    def implementation(self) -> CredentialDriver:
        # A driver that is being deleted has no settings, so that nothing new can depend on it.
        return registry.named(self.name) if self.builtin else self.plugin(None if self.deleted_at else self.release)

    @property
    def package(self) -> Package:
        """The download that the spec asks for, which may not be the installed one."""
        return Package(self.uid, self.download_url, self.checksum, tuple(self.whitelist_domains))

    @property
    def release(self) -> Release | None:
        return Release.restore(self.installed) if self.installed else None

    @property
    def is_current(self) -> bool:
        installed = self.installed or {}
        return (installed.get("url"), installed.get("checksum")) == (self.download_url, self.checksum)

    def plugin(self, release: Release | None) -> PluginDriver:
        installed = self.condition("Installed")
        package = self.package
        obstacle = ""
        if release:
            domains = package.domains if release.url == package.url else tuple(release.domains)
            package = Package(self.uid, release.url, release.checksum, domains)
        if installed.reason == NO_SANDBOX:
            obstacle = installed.message
        elif not release:
            obstacle = f"The driver '{self}' is not installed. {installed.message}".strip()
        return PluginDriver(self.name, package, release, self.annotations, obstacle)

    def _admit_checksum(self, change: Change) -> None:
        # Accept the forms that release pages and sha256sum print.
        match = re.fullmatch(r"(?:(?:sha-?[0-9]+|md5)[:=] *)?([0-9a-f]+)(?:\s+\S+)?", self.checksum.strip().lower())
        if match and len(match[1]) in HASHES:
            self.checksum = match[1]
        elif self.checksum:
            change.refuse(
                "checksum", "Enter a checksum in hex: 64 digits for SHA-256, or 32, 40 or 128 for the others."
            )

    def _admit_domains(self, change: Change) -> None:
        given = (domain.strip().lower().rstrip(".") for domain in self.whitelist_domains)
        domains = self.whitelist_domains = list(dict.fromkeys(filter(None, given)))
        if len(domains) > MAX_DOMAINS:
            change.refuse("whitelist_domains", f"At most {MAX_DOMAINS} domains are allowed.")
        elif wrong := next((name for name in domains if not names.is_dns_name(name.removeprefix("*."))), None):
            change.refuse("whitelist_domains", f"'{wrong[:80]}' is not a domain, such as example.org or *.example.org.")
        elif domains and change.is_valid("download_url"):
            host = str(urlsplit(self.download_url).hostname)
            if not downloads.is_within(host, domains):
                change.refuse("whitelist_domains", f"The download is from {host}. Add that, or leave the list empty.")

    def _admit_annotations(self, change: Change) -> None:
        seconds = self.annotations.get(TIMEOUT, "").strip() or "1"
        if not (re.fullmatch(r"[0-9]{1,5}", seconds) and 0 < int(seconds) <= MAX_TIMEOUT):
            change.refuse("annotations", f"{TIMEOUT} must be a whole number from 1 to {MAX_TIMEOUT}.")
        elif change.old and self.credentials.exists():
            release = change.old.release
            if lost := _credential_keys(change.old.plugin(release)) - _credential_keys(self.plugin(release)):
                change.refuse(
                    "annotations", f"This driver's credentials hold {', '.join(sorted(lost))}. Delete them first."
                )


def _credential_keys(driver: PluginDriver) -> set[str]:
    return set(driver.credential_schema.declared()) if driver.credential_schema else set()
