from collections.abc import Iterable
from itertools import zip_longest
from typing import Any

from django import forms

from clusters.edge.models import Community, EdgeCluster
from clusters.edge.values.endpoints import IKE_PORT, TYPES, Stored
from console.core.forms import ResourceForm
from console.core.forms.fields import LinesField, PairsWidget
from console.core.values.problems import Problem

ENDPOINT_KEYS = ("name", "type", "publicAddresses", "port", "subnets", "nodeSubnets")


class EndpointsWidget(PairsWidget):
    template_name = "edge/inputs/endpoints.html"

    class Media:
        css = {"all": ["moorage/edge.css"]}

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        return {**super().get_context(name, value, attrs), "types": TYPES, "usual_port": IKE_PORT}

    def format_value(self, value: Any) -> Stored:
        return [
            {key: ", ".join(cell) if isinstance(cell, list) else cell for key, cell in row.items()}
            for row in value or []
        ]

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        rows = zip_longest(*(data.getlist(f"{name}-{key}") for key in ENDPOINT_KEYS), fillvalue="")
        return [dict(zip(ENDPOINT_KEYS, map(str.strip, row), strict=True)) for row in rows]


class EndpointsField(forms.Field):
    widget = EndpointsWidget

    def to_python(self, value: Stored | None) -> Stored:
        return [row for row in value or [] if any(text for key, text in row.items() if key != "type")]


class EdgeClusterForm(ResourceForm):
    cidrs = LinesField(label="Ranges", help_text="The cluster's pod and service ranges, one to a line.")
    endpoints = EndpointsField(required=False, help_text="A FabEdge member reports its own, in place of these.")

    class Meta:
        model = EdgeCluster
        fields = ["tenant", "name", "cluster", "cidrs", "endpoints", "labels", "annotations"]
        help_texts = {
            "name": "For a FabEdge member, the name that it has as its cluster.",
            "cluster": "Moorage then fills in the endpoints, and the ranges that it knows.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        obj, picker = self.instance, self.fields["cluster"]
        assert isinstance(picker, forms.ModelChoiceField) and picker.queryset is not None
        picker.empty_label = "None: a cluster that Moorage does not manage"
        self.identities = {endpoint["name"]: endpoint["id"] for endpoint in obj.endpoints}
        if obj._state.adding:
            self.initial.pop("cluster", None)  # not preselected, even if there is only one
            picker.queryset = picker.queryset.for_user(self.actor, "change").filter(edge_cluster=None)  # type: ignore[attr-defined]
        elif options.get("actor"):
            hidden = {"cluster": not obj.cluster_id, "endpoints": obj.is_derived, "cidrs": obj.uses_engine}
            self.fields = {name: field for name, field in self.fields.items() if not hidden.get(name)}

    def clean_endpoints(self) -> Stored:
        """An endpoint's id has no input, so it is carried over by name."""
        return [{**row, "id": self.identities.get(row["name"], "")} for row in self.cleaned_data["endpoints"]]

    def show(self, problems: Iterable[Problem]) -> None:
        super().show(map(_with_row_number, problems))


def _with_row_number(problem: Problem) -> Problem:
    match problem.field.split("."):
        case ["endpoints", number, *keys]:
            part = f", {keys[0]}" if keys in (["name"], ["port"]) else ""
            return Problem("endpoints", f"Endpoint {int(number) + 1}{part}: {problem.message}")
    return problem


class MembersWidget(PairsWidget):
    """Shows a checkbox for each endpoint that exists, and a text row for each other name."""

    template_name = "edge/inputs/members.html"
    known: list[str] = []

    class Media:
        css = {"all": ["moorage/edge.css"]}

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        chosen = dict.fromkeys(value or [])
        return {
            **super().get_context(name, [], attrs),
            "boxes": [(member, member in chosen) for member in self.known],
            "others": [member for member in chosen if member and member not in self.known],
        }

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Any:
        return data.getlist(name)


class CommunityForm(ResourceForm):
    members = forms.Field(
        required=False, widget=MembersWidget, help_text="Each member gets a tunnel to every member in another cluster."
    )

    class Meta:
        model = Community
        fields = ["tenant", "name", "members", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.tenant_id:  # in the admin, the tenant may not be known yet
            self.fields["members"].widget.known = sorted(self.instance.endpoint_names())

    def clean_members(self) -> list[str]:
        """Keep the stored order, so that the checkboxes' own order does not count as a change."""
        given = self.cleaned_data["members"]
        return [*(member for member in self.instance.members if member in given), *given]
