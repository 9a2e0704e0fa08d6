"""An add-on: a Helm chart or a manifest that Moorage installs in a cluster."""

import re

from django.db import models

from clusters.helm.installed import Installed, normalize_text, validate_release_name
from clusters.models import ClusterPart
from console.core.models import Change, User
from console.core.net import downloads
from console.core.values import names
from console.core.values.problems import Conflict
from console.core.values.secrets import SecretField
from nodes.values.addons import manifests
from nodes.values.addons.presets import NETWORKS, OFFERS, PRESETS, Preset

OCI_PATTERN = r"oci://[a-z0-9][-a-z0-9.]*(:[0-9]{1,5})?(/[a-z0-9][-a-z0-9._]*)+"


class AddOn(ClusterPart, Installed):
    SOURCE_FIELDS = ("chart", "repository", "chart_version", "manifest", "manifest_url")

    plural = "addons"
    fixed_fields = ("preset", "target_namespace")
    spec_fields = (*fixed_fields, *SOURCE_FIELDS, "values", "secret_values", "adopt")
    derived_fields = ("trusted",)

    preset = models.CharField(max_length=32, blank=True)
    target_namespace = models.CharField("namespace", max_length=63, blank=True)
    chart = models.CharField(max_length=1000, blank=True)
    repository = models.CharField(max_length=1000, blank=True, validators=[downloads.validate_url])
    #: Encrypted, because it may hold Secrets.
    manifest = SecretField()
    manifest_url = models.CharField("manifest URL", max_length=1000, blank=True, validators=[downloads.validate_url])
    #: Whether a superuser set its source.
    trusted = models.BooleanField(default=False, editable=False)

    workloads = models.JSONField(default=list, editable=False)
    #: The preset's title when it was last installed. A later Moorage may pin a newer version.
    installed_preset = models.CharField(max_length=100, default="", editable=False)
    #: Why the console could not bring the preset's images from the cluster's mirror.
    missing_images = models.TextField(default="", editable=False)

    class Meta(ClusterPart.Meta):
        verbose_name = "add-on"

    @staticmethod
    def validate_name(name: str) -> None:
        validate_release_name(name)

    def fill_defaults(self, change: Change) -> None:
        self.preset = self.preset.lower()
        self.name = self.name or self.preset
        super().fill_defaults(change)
        self.manifest = normalize_text(self.manifest)
        with change.collecting():
            self.manifest = manifests.unmasked(self.manifest, change.old.manifest if change.old else "")
        if not self.target_namespace:
            default = self.name if self.chart else "default"
            self.target_namespace = PRESETS[self.preset].namespace if self.preset in PRESETS else default

    def admit(self, change: Change) -> None:
        if self.cluster.duplicate_of and not change.old:
            change.refuse("cluster", f"This is a second record of {self.cluster.duplicate_of}. Add it there.")
        if self.preset in NETWORKS and not self.cluster.uses_engine:
            change.refuse("preset", "Moorage installs a network only in clusters that it builds.")
        elif self.preset in NETWORKS and change.actor and not change.old:
            change.refuse("preset", "A network comes with the cluster's networkPlugin.")
        elif self.preset and self.preset not in PRESETS:
            change.refuse("preset", f"Choose one of {', '.join(OFFERS)}.")
        if change.is_valid("name", "target_namespace") and not names.is_dns_label(self.target_namespace):
            change.refuse("target_namespace", "Use lower-case letters, digits and hyphens.")
        if change.is_valid("preset", *self.SOURCE_FIELDS):
            with change.collecting():
                self._admit_source(change)
        uses_preset_chart = self.preset_details and self.preset_details.chart and not self.has_own_source
        self.admit_values(change, is_chart=bool(self.chart or uses_preset_chart))
        if not change.old or any(getattr(self, field) != getattr(change.old, field) for field in self.SOURCE_FIELDS):
            self.trusted = change.by_superuser
        if change.old and self.changed_from(change.old) & set(self.spec_fields):
            self._require_free_of_template(change.actor)

    def _require_free_of_template(self, actor: User | None) -> None:
        revision = self.cluster.applied_revision
        if revision and self.name in revision.content.add_ons:
            self.cluster.require_free_of_template(actor)

    def admit_deletion(self, actor: User | None) -> None:
        self._require_free_of_template(actor)
        if self.preset in NETWORKS and self.preset == self.cluster.rke.network_plugin:
            raise Conflict("This is the cluster's network, and goes with it.")

    def compute_phase(self) -> str:
        if not (self.condition("Installed").status and self.is_current):
            return super().compute_phase()
        ready = self.condition("Ready")
        return {True: "Ready", None: "Starting", False: "Degraded"}[ready.status]

    @property
    def release_name_and_namespace(self) -> tuple[str, str]:
        return self.name, self.target_namespace

    @property
    def preset_details(self) -> Preset | None:
        return PRESETS.get(self.preset)

    @property
    def has_own_source(self) -> bool:
        return bool(self.chart or self.manifest or self.manifest_url)

    @property
    def source(self) -> str:
        if self.preset_details and not self.has_own_source:
            return self.installed_preset or self.preset_details.title
        return f"{self.chart} {self.chart_version}".strip() or self.manifest_url or "A manifest"

    @property
    def newer_preset(self) -> str:
        """The title of the version that its next install brings, if that is another."""
        title = self.preset_details.title if self.preset_details and not self.has_own_source else ""
        return title if self.installed_preset not in ("", title) else ""

    def replaces(self, default: str) -> bool:
        return default in (self.name, self.preset)

    def _admit_source(self, change: Change) -> None:
        given = [field for field in ("chart", "manifest", "manifest_url") if getattr(self, field)]
        if len(given) > 1 or not (given or self.preset):
            change.refuse("chart", "Give one of a preset, a chart, a manifest and a manifest's URL.")
        elif self.manifest and not (change.old and change.old.manifest == self.manifest):
            manifests.split(self.manifest)
        has_version = self.chart.startswith("oci://") or (self.chart and self.repository)
        if self.chart and self.repository and not re.fullmatch(r"\w[-\w.]*", self.chart):
            change.refuse("chart", "Give its name in the repository.")
        elif self.chart and not self.repository and not re.fullmatch(rf"{OCI_PATTERN}|https?://[^\s@]+", self.chart):
            change.refuse("chart", "Give oci://HOST/PATH with no tag, or an archive's URL.")
        elif has_version:
            self.admit_version(change)
        elif self.chart_version or self.repository:
            field = "chart_version" if self.chart_version else "repository"
            change.refuse(field, "This goes with a chart in a registry or a repository.")
