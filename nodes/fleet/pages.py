"""The form and the pages of a fleet update."""

from typing import Any

from django import forms
from django.contrib.postgres.forms import SimpleArrayField
from django.http import HttpResponse

from clusters.models import ClusterTemplate
from console.core.forms import ResourceForm
from console.core.models import Resource, User
from console.core.pages.base import ActionPage
from console.core.pages.writing import CreatePage
from console.core.resource import lookup
from nodes.models import FleetUpdate

from . import actions


class FleetUpdateForm(ResourceForm):
    advanced = ("template_revision", "timeout_seconds", *ResourceForm.advanced)

    wave_sizes = SimpleArrayField(
        forms.IntegerField(),
        required=False,
        help_text="Clusters in each wave. The last size repeats. By default, 1, 5.",
    )

    class Meta:
        model = FleetUpdate
        fields = ["tenant", "name", "template_name", "kubernetes_version", "patch", "cluster_selector", "wave_sizes"]
        fields += ["stage_label", "soak_seconds", "template_revision", "timeout_seconds", "labels", "annotations"]
        labels = {"kubernetes_version": "Or a Kubernetes version", "patch": "Or patch the hosts"}
        help_texts = {
            "template_name": "Its clusters move to its latest revision.",
            "kubernetes_version": "Such as 1.36.",
        }

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance.tenant_id:  # in the admin, the tenant is not known yet
            names = lookup.choices(self.actor, ClusterTemplate, self.instance.tenant).values_list("name", flat=True)
            offered = dict.fromkeys(filter(None, (*names, self.instance.template_name)))
            self.fields["template_name"].widget = forms.Select(
                choices=[("", "None"), *zip(offered, offered, strict=True)]
            )


class CreateFleetUpdate(CreatePage):
    def subject(self) -> Resource:
        update = super().subject()
        assert isinstance(update, FleetUpdate)
        update.template_name = self.request.GET.get("template", "")
        return update

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        lead = "Nothing changes until you have seen every cluster's plan, and approved them."
        return super().show(form, heading="Update clusters in waves", submit="Make the plan", lead=lead)


class Approve(ActionPage):
    def act(self, obj: Any) -> None:
        actions.approve(self.user, obj, self.request.POST.get("digest", ""))


class Resume(ActionPage):
    def act(self, obj: Any) -> None:
        actions.resume(self.user, obj, skip_failed=self.request.POST.get("skipFailed") == "true")


def waves(user: User, update: FleetUpdate) -> dict[str, Any]:
    plan = update.plan
    return {"plan": plan, "failed": plan.in_state("Failed"), "refused": plan.in_state("Refused")}
