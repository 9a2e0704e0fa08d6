"""Issues kubectl tokens with their kubeconfigs, through the API and the pages."""

import base64
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from rest_framework import serializers

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from clusters.models import Cluster, KubectlToken, sharing
from clusters.pki import console_keys
from console.core.api.serializers import Number, Reference, ResourceSerializer, Status, TenantSpec, Text, Time
from console.core.api.views import Creatable
from console.core.forms import ResourceForm
from console.core.http.attachments import attachment
from console.core.models import User
from console.core.pages.base import KindPage
from console.core.pages.writing import CreatePage
from console.core.resource import writes
from console.core.values.problems import Conflict, Invalid


def kubeconfig_of(token: KubectlToken) -> str:
    """Returns the token's kubeconfig. It is empty except in the request that creates the token."""
    if not token.secret:
        return ""
    console = Connection(server=token.server, ca=console_keys.for_kubeconfigs())
    return kubeconfig.write(token.cluster_name, console, token.user.name, {"token": token.secret}, token.namespace)


class KubectlTokenSpec(TenantSpec):
    clusterName = Text(source="cluster_name")
    namespace = Text(help_text="The one that kubectl starts in. It does not limit the token.")
    description = Text()
    ttlDays = Number(source="ttl_days", help_text="From 1 to 3650; 90 by default.")
    userName = Reference(User, source="user", read_only=True)


class KubectlTokenStatus(Status):
    token = Text(source="secret", help_text="Filled only in the answer that creates the token.")
    kubeconfig = serializers.SerializerMethodField(help_text="Filled only in the answer that creates the token.")
    server = Text()
    expiresAt = Time(source="expires_at")
    lastUsedAt = Time(source="last_used_at")

    def get_kubeconfig(self, token: KubectlToken) -> str:
        return kubeconfig_of(token)


class KubectlTokenSerializer(ResourceSerializer):
    spec = KubectlTokenSpec(source="*")
    status = KubectlTokenStatus(source="*", read_only=True)


class KubectlTokenViewSet(Creatable):
    model = KubectlToken
    serializer_class = KubectlTokenSerializer


class KubectlTokenForm(ResourceForm):
    name = forms.CharField(required=False, help_text="Leave it empty to have one made up.")

    class Meta:
        model = KubectlToken
        fields = ["tenant", "cluster_name", "namespace", "name", "description", "ttl_days", "labels", "annotations"]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if self.instance._state.adding and self.instance.tenant_id:  # in the admin, the tenant is not known yet
            clusters = Cluster.objects.filter(
                sharing.accessible_to(self.actor), tenant=self.instance.tenant, deleted_at=None
            )
            choices = [(name, name) for name in clusters.values_list("name", flat=True)]
            self.fields["cluster_name"].widget = forms.Select(choices=choices or [("", "None is open to you")])


def reveal(request: HttpRequest, token: KubectlToken) -> HttpResponse:
    """Shows the new token in the response to the POST, since a redirect would have to store the secret."""
    encoded = base64.b64encode(kubeconfig_of(token).encode()).decode()
    return render(request, "clusters/kubectltoken/created.html", {"object": token, "encoded": encoded})


class CreateKubectlToken(CreatePage):
    def saved(self, obj: KubectlToken) -> HttpResponse:
        return reveal(self.request, obj)


class Download(KindPage):
    """Creates a token and downloads its kubeconfig in one click, from a cluster's or a namespace's page."""

    http_method_names = ["post"]

    def new_token(self) -> KubectlToken:
        return KubectlToken(tenant=self.object.tenant, cluster_name=self.object.name)

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        try:
            token = writes.save(self.user, self.new_token())
        except (Conflict, Invalid) as refusal:
            messages.error(request, f"No kubeconfig was issued. {refusal}")
            return redirect(self.object)
        return as_file(kubeconfig_of(token), self.object.name)


def as_file(text: str, name: str) -> HttpResponse:
    return attachment(f"{name}.kubeconfig.yaml", text, "application/yaml")
