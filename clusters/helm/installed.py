"""The abstract model of everything that Moorage installs with helm: add-ons and apps."""

import re
from datetime import datetime
from typing import Any, ClassVar

from django.core.exceptions import ValidationError
from django.db import models

from console.core.formats import yaml
from console.core.models import Change, Reconciled
from console.core.values import names
from console.core.values.problems import REQUIRED
from console.core.values.secrets import SecretField

from .program import Mark

MAX_NAME_LENGTH = 53  # helm's limit


def normalize_text(text: str) -> str:
    """Normalise line endings, and drop a byte order mark."""
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")) if text.strip() else ""


def validate_release_name(name: str) -> None:
    names.validate_dns_label(name)
    if len(name) > MAX_NAME_LENGTH:
        raise ValidationError(f"Use at most {MAX_NAME_LENGTH} characters.")


class Installed(Reconciled):
    uninstall_warning: ClassVar[str] = "helm uninstalls it. Its CustomResourceDefinitions stay, with what they store."
    #: The columns that identify this record's release. A record that replaces it must copy them.
    RELEASE_FIELDS: ClassVar[tuple[str, ...]] = ("was_started", "release_mark", "recognised_revisions")

    chart_version = models.CharField("version", max_length=100, blank=True)
    values = models.TextField(blank=True)
    secret_values = SecretField()
    adopt = models.BooleanField(
        "adopt an existing release",
        default=False,
        help_text="Take over a release of this name that Moorage did not install, replacing its chart and values.",
    )

    #: Set before helm first runs. Until then there is nothing to uninstall.
    was_started = models.BooleanField(default=False, editable=False)
    installed_generation = models.PositiveBigIntegerField(default=0, editable=False)
    release_mark = models.CharField(max_length=36, default="", editable=False)
    recognised_revisions = models.JSONField(default=list, editable=False)

    cluster: Any

    class Meta(Reconciled.Meta):
        abstract = True

    @property
    def release_name_and_namespace(self) -> tuple[str, str]:
        """The release's name and namespace."""
        raise NotImplementedError

    @property
    def helm_user(self) -> str:
        """The user that helm impersonates, or "" for the console itself."""
        return ""

    @property
    def mark(self) -> Mark:
        return Mark(self.release_mark or str(self.uid), self.recognised_revisions)

    @property
    def predates_marks(self) -> bool:
        return self.was_started and not self.release_mark

    @property
    def earliest_install(self) -> datetime | None:
        return self.created_at

    @property
    def is_current(self) -> bool:
        return self.installed_generation == self.generation

    def fill_defaults(self, change: Change) -> None:
        self.values, self.secret_values = normalize_text(self.values), normalize_text(self.secret_values)

    def admit_version(self, change: Change) -> None:
        if not re.fullmatch(r"v?[0-9][-+\w.]*", self.chart_version, re.A):
            change.refuse("chart_version", "Give an exact version, such as 1.2.3." if self.chart_version else REQUIRED)

    def admit_values(self, change: Change, *, is_chart: bool = True) -> None:
        for field in ("values", "secret_values"):
            with change.collecting():
                documents = yaml.load_all(getattr(self, field), field)
                if len(documents) > 1 or not all(isinstance(document, dict) for document in documents):
                    change.refuse(field, "Expected one YAML mapping, as in a values.yaml.")
                elif documents and not is_chart:
                    change.refuse(field, "Only a chart takes values.")

    def fields_reset_by_retry(self) -> dict[str, Any]:
        return {"installed_generation": 0}  # so that it is installed again

    def compute_phase(self) -> str:
        installed = self.condition("Installed")
        if not self.is_current and (installed.status or (installed.status is None and self.installed_generation)):
            return "Updating"
        if installed.status is None:
            return "Installing" if installed.reason == "InProgress" else "Pending"
        return "Ready" if installed.status else "Failed"

    @property
    def deletion_warning(self) -> str:
        if not self.was_started:
            return "It has installed nothing, so nothing in the cluster changes."
        return self.uninstall_warning
