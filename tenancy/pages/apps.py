from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django import forms
from django.http import HttpResponse

from clusters.helm.forms import InstalledForm
from console.core.forms import ResourceForm
from console.core.models import Resource, User
from console.core.outcomes import Retry
from console.core.pages.writing import CreatePage
from console.core.values.problems import Problem
from tenancy.forms.projects import PlacedForm
from tenancy.models import App, Namespace
from tenancy.models.apps import groups_for
from tenancy.registry import contents

# Each costs a call to the registry.
MAX_GROUPS, MAX_CHARTS, MAX_VERSIONS = 20, 50, 20
SOURCE = ("chart_group_name", "chart", "chart_version")


class AppForm(PlacedForm, InstalledForm):
    advanced = ("name", *ResourceForm.advanced)

    class Meta:
        model = App
        fields = [
            "project",
            "namespace_name",
            *SOURCE,
            "release_name",
            "adopt",
            "values",
            "name",
            "labels",
            "annotations",
        ]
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
        # The choices are read as the page is drawn, and so never under the write path's lock.
        self.fields["source"] = forms.CharField(label="Chart", widget=forms.Select)
        self.fields["source"].widget.choices = self._on_offer
        self.initial["source"] = self.instance.source if self.instance.chart else ""
        self.order_fields(["namespace_name", "source"])

    def fill(self, obj: App) -> None:
        super().fill(obj)
        if "source" in self.fields:
            path, _, obj.chart_version = self.cleaned_data.get("source", "").partition(" ")
            obj.chart_group_name, _, obj.chart = path.partition("/")

    def show(self, problems: Iterable[Problem]) -> None:
        is_picked = "source" in self.fields
        super().show(replace(each, field="source") if is_picked and each.field in SOURCE else each for each in problems)

    def _on_offer(self) -> list[tuple[str, str]]:
        found = [self.instance.source] * bool(self.instance.chart)
        for group in groups_for(self.instance.project)[:MAX_GROUPS]:
            with suppress(Retry):  # the group's own page gives the cause
                for chart in contents.of(group, MAX_CHARTS).items:
                    found += [f"{group}/{chart.name} {version}" for version in chart.tags[:MAX_VERSIONS]]
        blank = "Choose a chart" if found else "None yet: push one to a chart group of this project"
        return [("", blank), *((each, each) for each in dict.fromkeys(found))]


class InstallChart(CreatePage):
    def subject(self) -> Resource:
        app = super().subject()
        assert isinstance(app, App)
        app.namespace_name = self.request.GET.get("namespace", "")
        return app

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        lead = "helm installs it with a member's rights, within the namespace's quota."
        return super().show(form, heading="Install a chart", submit="Install", lead=lead)


def apps_in(user: User, record: Namespace) -> dict[str, Any]:
    return {"apps": record.apps.for_display()}
