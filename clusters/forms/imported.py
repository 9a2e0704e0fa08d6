"""The form for a kubeconfig. It offers the file's contexts, and never sends the file back in the clear."""

import base64
from collections.abc import Iterable
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django import forms
from django.forms.utils import ErrorList
from django.utils.crypto import salted_hmac

from clusters.kube import kubeconfig, service_account
from clusters.models import Cluster
from console.core.forms.fields import SecretTextarea
from console.core.values.problems import Problem

from .base import ClusterForm

HELD_SECONDS = 3600
EXEC_SECTION = "If your kubeconfig runs a program (EKS, GKE, OIDC)"


class ContextRadios(forms.Widget):
    template_name = "clusters/cluster/contexts.html"

    def __init__(self, offers: Iterable[kubeconfig.ContextChoice] = ()) -> None:
        super().__init__()
        self.offers = list(offers)

    def get_context(self, name: str, value: Any, attrs: Any) -> dict[str, Any]:
        usable = [offer for offer in self.offers if not offer.refusal]
        preselected = max(usable, key=lambda offer: (offer.name == value, offer.is_current), default=None)
        return {**super().get_context(name, value, attrs), "offers": self.offers, "chosen": preselected}


class Commands(forms.Widget):
    template_name = "clusters/cluster/service_account.html"


class WithoutCommands(forms.BoundField):
    """Removes the shell commands from the end of an error, since the page shows them in a section of their own."""

    @property
    def errors(self) -> ErrorList:
        return ErrorList([str(error).removesuffix(f"\n{service_account.COMMANDS}") for error in super().errors])


class ImportedClusterForm(ClusterForm):
    bound_field_class = WithoutCommands
    problem_paths = {"new_kubeconfig": "kubeconfig"}
    sections = {EXEC_SECTION: ["commands"]}

    new_kubeconfig = forms.CharField(
        label="Kubeconfig",
        required=False,
        strip=False,
        widget=SecretTextarea("Paste the output of: kubectl config view --raw --flatten --minify"),
        help_text="With a token or inline certificates. It is stored encrypted and never shown again.",
    )
    #: The kubeconfig from the previous submission, encrypted for this user alone.
    held_kubeconfig = forms.CharField(required=False, widget=forms.HiddenInput)
    commands = forms.Field(
        label="Make a kubeconfig for a service account",
        required=False,
        disabled=True,
        initial=service_account.COMMANDS,
        widget=Commands,
    )

    class Meta:
        model = Cluster
        fields = ["tenant", "name", "description", "new_kubeconfig", "kube_context", "group", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        typed, held = self.data.get("new_kubeconfig", ""), self._decrypt(self.data.get("held_kubeconfig", ""))
        self.text = typed if typed.strip() else held
        self.offers = kubeconfig.list_contexts(self.text or self.instance.kubeconfig, self.instance.kube_context)
        self._offer_contexts()
        self.fields["commands"].widget.attrs["can_copy"] = "actor" in options  # the admin lacks the script
        if not self.instance._state.adding:
            self.fields["new_kubeconfig"].help_text = "Leave it empty to keep the stored one."
        if self.text:
            self._hold(replaces_another=self.text != held and bool(held or self.instance.kubeconfig))

    def clean_new_kubeconfig(self) -> str:
        # Otherwise an edit would seem to succeed, and keep the old credential.
        if self.data.get("held_kubeconfig") and not self.text:
            raise forms.ValidationError("The file that you gave is no longer kept. Give it again.")
        return self.text

    def clean_kube_context(self) -> str:
        if self.text and len(self.offers) == 1:
            return self.cleaned_data["kube_context"] or self.offers[0].name
        if self.text and self.offers and not self.cleaned_data["kube_context"]:
            usable = sum(not offer.refusal for offer in self.offers)
            advice = "Choose one." if usable else "None can be used as it is."
            raise forms.ValidationError(f"The file has several contexts. {advice}")
        return self.cleaned_data["kube_context"]

    def fill(self, obj: Cluster) -> None:
        obj.provider_name, obj.kubeconfig = Cluster.IMPORTED, self.text or obj.kubeconfig

    def show(self, problems: Iterable[Problem]) -> None:
        is_choosing = "kube_context" in self.errors  # then problems with the current context do not matter yet
        super().show(problem for problem in problems if not (is_choosing and problem.field == "kubeconfig"))

    def _offer_contexts(self) -> None:
        field, none_usable = self.fields["kube_context"], all(offer.refusal for offer in self.offers)
        # If the only context is unusable, the error is shown at the kubeconfig's input instead.
        field.widget = forms.HiddenInput() if none_usable and len(self.offers) == 1 else ContextRadios(self.offers)
        if len(self.offers) > 1:
            field.help_text = "Only the one that you choose is stored."
        refusals = [offer.refusal for offer in self.offers if none_usable or offer.is_current]
        if self.text and any(service_account.ADVICE in refusal for refusal in refusals):
            self.open_sections = [EXEC_SECTION]

    def _hold(self, replaces_another: bool) -> None:
        """Replace the submitted kubeconfig with an encrypted copy, in case the form is shown again."""
        data: Any = self.data.copy()  # type: ignore[attr-defined]
        data["new_kubeconfig"] = data["held_kubeconfig"] = ""
        if self.offers:
            data["held_kubeconfig"] = self._cipher().encrypt(self.text.encode()).decode()
            self.fields["new_kubeconfig"].widget = SecretTextarea("Your file is kept. Paste only to use another.", 2)
        if replaces_another and data.get("kube_context") not in [offer.name for offer in self.offers]:
            data["kube_context"] = ""
        self.data = data

    def _cipher(self) -> Fernet:
        key = salted_hmac("clusters.held-kubeconfig", str(self.actor.pk), algorithm="sha256").digest()
        return Fernet(base64.urlsafe_b64encode(key))

    def _decrypt(self, encrypted: str) -> str:
        try:
            return self._cipher().decrypt(encrypted, HELD_SECONDS).decode() if encrypted else ""
        except (InvalidToken, ValueError):
            return ""
