"""What all that Moorage installs with helm has in common."""

import re
from typing import Any

from django.core.exceptions import ValidationError
from django.db import models

from console.core import names, yaml
from console.core.models import Change, Reconciled
from console.core.problems import REQUIRED
from console.core.secrets import SecretField

LONGEST_NAME = 53  # helm's limit


def tidy(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")) if text.strip() else ""


def validate_release_name(name: str) -> None:
    names.validate_dns_label(name)
    if len(name) > LONGEST_NAME:
        raise ValidationError(f"Use at most {LONGEST_NAME} characters.")


class Installed(Reconciled):
    chart_version = models.CharField("version", max_length=100, blank=True)
    values = models.TextField(blank=True)
    secret_values = SecretField()

    #: Set before helm first runs. Until then there is nothing to uninstall.
    was_started = models.BooleanField(default=False, editable=False)
    installed_generation = models.PositiveBigIntegerField(default=0, editable=False)

    class Meta(Reconciled.Meta):
        abstract = True

    def fill_defaults(self, change: Change) -> None:
        self.values, self.secret_values = tidy(self.values), tidy(self.secret_values)

    def admit_version(self, change: Change) -> None:
        if not re.fullmatch(r"v?[0-9][-+\w.]*", self.chart_version, re.A):
            change.refuse("chart_version", "Give an exact version, such as 1.2.3." if self.chart_version else REQUIRED)

    def admit_values(self, change: Change, *, is_chart: bool = True) -> None:
        for field in ("values", "secret_values"):
            with change.collecting():
                documents = yaml.load_all(getattr(self, field), field)
                if documents[1:] or not all(isinstance(each, dict) for each in documents):
                    change.refuse(field, "Expected one YAML mapping, as in a values.yaml.")
                elif documents and not is_chart:
                    change.refuse(field, "Only a chart takes values.")

    def forget_failures(self) -> dict[str, Any]:
        return {"installed_generation": 0}  # which has it installed again

    def compute_phase(self) -> str:
        installed = self.condition("Installed")
        if installed.status is None:
            return "Installing" if installed.reason == "InProgress" else "Pending"
        return "Ready" if installed.status else "Failed"

    @property
    def deletion_warning(self) -> str:
        return "helm uninstalls it. Its CustomResourceDefinitions stay, with what they store."
