from typing import Any

from console.core.forms import PairsField, ResourceForm
from tenancy.models import QuotaRequest
from tenancy.projects import usage

from .projects import ProjectAwareForm
from .quota import to_hard


class QuotaRequestForm(ProjectAwareForm):
    advanced = ("name", *ResourceForm.advanced)

    hard = PairsField(label="New limits", help_text="These are the project's limits now. Raise those that it needs.")

    class Meta:
        model = QuotaRequest
        fields = ["project", "cluster_name", "hard", "reason", "name", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["name"].required = False
        self.fields["reason"].widget.attrs["rows"] = 3
        self.current: dict[str, str] = {}
        if not self.instance._state.adding:
            for name in self.instance.fixed_fields:
                del self.fields[name]
        elif project := self.chosen("project"):
            self.offer("cluster_name", sorted(project.clusters), "Choose a cluster")
            self.fields["cluster_name"].widget.attrs["data-parameter"] = "cluster"
            only = next(iter(project.clusters)) if len(project.clusters) == 1 else ""
            self.current = project.limits.get(self["cluster_name"].value() or only, {})
            self.initial["hard"] = {name: self.current[name] for name in usage.in_order(self.current)}

    def clean_hard(self) -> dict[str, str]:
        typed = to_hard(list(self.cleaned_data["hard"].items()), self.current)
        return {name: text for name, text in typed.items() if text != self.current.get(name)}
