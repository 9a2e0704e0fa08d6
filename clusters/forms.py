from dataclasses import replace
from typing import Any

from django import forms

from console.core.forms import ResourceForm
from console.core.forms.secrets import SecretTextarea
from console.core.nested import merge_patch

from . import providers
from .addressing import PATHS, PAUSE_IMAGE_PATH
from .models import Cluster

FREE_RANGE = "one that the tenant's other clusters do not use"


def _setting(label: str, placeholder: str, help_text: str = "") -> forms.CharField:
    widget = forms.TextInput(attrs={"placeholder": placeholder})
    return forms.CharField(label=label, required=False, widget=widget, help_text=help_text)


def _versions(current: str = "") -> list[tuple[str, str]]:
    offered = dict.fromkeys([*providers.named(Cluster.ENGINE).versions(), current])
    return [(version, version) for version in offered if version]


class EngineClusterForm(ResourceForm):
    problem_paths = {
        "pod_range": PATHS["pods"],
        "service_range": PATHS["services"],
        "dns_address": PATHS["dns"],
        "domain": PATHS["domain"],
        "pause_image": PAUSE_IMAGE_PATH,
    }
    advanced = (*problem_paths, *ResourceForm.advanced)

    kubernetes_version = forms.CharField(label="Kubernetes version", required=False, widget=forms.Select)
    pod_range = _setting("Pod range", "Automatic", f"Each node takes a /24 of it. By default, {FREE_RANGE}.")
    service_range = _setting("Service range", "Automatic", f"By default, {FREE_RANGE}.")
    dns_address = _setting("DNS address", "Automatic", "Inside the service range; by default its tenth address.")
    domain = _setting("Cluster domain", "cluster.local")
    pause_image = _setting("Pause image", "The host's own", "The image that holds each pod's namespaces.")

    class Meta:
        model = Cluster
        fields = ["tenant", "name", "kubernetes_version", "description", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["kubernetes_version"].widget.choices = _versions(self.instance.kubernetes_version)
        for name, path in self.problem_paths.items():
            value: Any = {"rke_config": self.instance.rke_config or {}}
            for key in path.split("."):
                value = value.get(key) or {}
            self.initial[name] = value or ""
        if self.instance.build_started:
            for name in ("kubernetes_version", "pod_range", "service_range", "dns_address", "domain"):
                self.fields[name].disabled = True

    def fill(self, obj: Cluster) -> None:
        settings = {"rke_config": obj.rke_config or {}}
        for name, path in self.problem_paths.items():
            patch = self.cleaned_data.get(name) or None
            for key in reversed(path.split(".")):
                patch = {key: patch}
            settings = merge_patch(settings, patch)
        obj.provider_name, obj.rke_config = Cluster.ENGINE, settings["rke_config"]


class ImportedClusterForm(ResourceForm):
    problem_paths = {"new_kubeconfig": "kubeconfig"}

    new_kubeconfig = forms.CharField(
        label="Kubeconfig",
        required=False,
        strip=False,
        widget=SecretTextarea("Paste the output of: kubectl config view --raw --flatten --minify"),
        help_text="With a token or inline certificates. It is stored encrypted and never shown again.",
    )

    class Meta:
        model = Cluster
        fields = ["tenant", "name", "description", "new_kubeconfig", "kube_context", "labels", "annotations"]
        help_texts = {"kube_context": "Leave it empty for the file's current context."}

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.instance._state.adding:
            self.fields["new_kubeconfig"].help_text = "Leave it empty to keep the stored one."

    def fill(self, obj: Cluster) -> None:
        obj.provider_name = Cluster.IMPORTED
        if (text := self.cleaned_data.get("new_kubeconfig", "")).strip():
            obj.kubeconfig = text


class EitherClusterForm(EngineClusterForm):
    """For the admin's one Add page: with a kubeconfig the cluster is imported, and without one it is built."""

    new_kubeconfig = ImportedClusterForm.base_fields["new_kubeconfig"]

    class Meta(EngineClusterForm.Meta):
        fields = [*EngineClusterForm.Meta.fields, "kube_context"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.fields["kubernetes_version"].widget.choices = [("", "Newest, or the imported cluster's own"), *_versions()]

    def fill(self, obj: Cluster) -> None:
        if not self.cleaned_data.get("new_kubeconfig", "").strip():
            return super().fill(obj)
        obj.provider_name, obj.kubeconfig = Cluster.IMPORTED, self.cleaned_data["new_kubeconfig"]
        for name in self.problem_paths:
            if self.cleaned_data.get(name):
                self.add_error(name, "An imported cluster has its own. Leave this empty.")

    def show(self, problems: Any) -> None:
        super().show(replace(each, field="new_kubeconfig") if each.field == "kubeconfig" else each for each in problems)


def form_for(cluster: Cluster | None) -> type[ResourceForm]:
    forms_by_provider = {Cluster.ENGINE: EngineClusterForm, Cluster.IMPORTED: ImportedClusterForm}
    return forms_by_provider[cluster.provider_name] if cluster else EitherClusterForm
