"""The form that installs a chart as an app."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django import forms

from clusters.helm.forms import InstalledForm
from console.core.forms import ResourceForm
from console.core.outcomes import Retry
from console.core.values.problems import Problem
from tenancy.models import App
from tenancy.models.apps import chart_groups_for
from tenancy.registry import contents

from .projects import ProjectAwareForm

# Caps on the chart picker, since each group and each chart costs a call to the registry.
MAX_GROUPS = 20
MAX_CHARTS = 50
MAX_VERSIONS = 20
SOURCE = ("chart_group_name", "chart", "chart_version")


class AppForm(ProjectAwareForm, InstalledForm):
    advanced = ("name", *ResourceForm.advanced)

    class Meta:
        model = App
        fields = ["project", "namespace_name", *SOURCE, "release_name", "adopt", "values", "name"]
        fields += ["labels", "annotations"]
        help_texts = {
            "release_name": "By default, the chart's name.",
            "values": "The project's viewers can read these.",
            "name": "In Moorage. By default, the release's.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if "project" in self.fields:  # the admin does not know the project yet, so it asks for each name
            return
        records = self.instance.project.namespaces.filter(deleted_at=None)
        self.offer("namespace_name", list(records.values_list("name", flat=True)), "Choose a namespace")
        for name in SOURCE:
            del self.fields[name]
        # A callable, so that the registry is called while rendering and never under the write path's lock.
        self.fields["source"] = forms.CharField(label="Chart", widget=forms.Select)
        self.fields["source"].widget.choices = self._chart_choices
        self.initial["source"] = self.instance.source if self.instance.chart else ""
        self.order_fields(["namespace_name", "source"])

    def fill(self, obj: App) -> None:
        super().fill(obj)
        if "source" in self.fields:
            path, _, obj.chart_version = self.cleaned_data.get("source", "").partition(" ")
            obj.chart_group_name, _, obj.chart = path.partition("/")

    def show(self, problems: Iterable[Problem]) -> None:
        if "source" in self.fields:
            problems = [replace(item, field="source") if item.field in SOURCE else item for item in problems]
        super().show(problems)

    def _chart_choices(self) -> list[tuple[str, str]]:
        sources = [self.instance.source] if self.instance.chart else []
        for group in chart_groups_for(self.instance.project)[:MAX_GROUPS]:
            with suppress(Retry):  # the group's own page shows the error
                for chart in contents.fetch(group, MAX_CHARTS).items:
                    sources += [f"{group}/{chart.name} {version}" for version in chart.tags[:MAX_VERSIONS]]
        blank = "Choose a chart" if sources else "None yet: push one to a chart group of this project"
        return [("", blank), *((source, source) for source in dict.fromkeys(sources))]
