from typing import Any

from django.apps import apps
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Number,
    Object,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    TextMap,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from console.core.models import LogLine, User

from .access.grants import issue_kubeconfig
from .access.lifetimes import DEFAULT_DAYS, MAX_DAYS
from .models import AccessGrant, Cluster
from .templating import applying
from .templating.api import ClusterSpecField, TemplateDifferences, TemplateUse
from .templating.differences import from_template
from .values.rke import RKEConfig


@extend_schema_field(RKEConfig)  # type: ignore[arg-type]
class RKEConfigField(Object):
    pass


class GKEConfigField(Object):
    """The provider attaches the schema when it registers."""


class AKSConfigField(Object):
    """The provider attaches the schema when it registers."""


class ClusterApiConfigField(Object):
    """The provider attaches the schema when it registers."""


class ImportedConfig(StrictSerializer):
    kubeconfig = Text(write_only=True, trim_whitespace=False, help_text="With a token or inline certificates.")

    def get_fields(self) -> dict[str, Any]:
        # Declared here, since a serializer has an attribute of its own called `context`.
        context = Text(source="kube_context", help_text="Defaults to the current context of the file.")
        return {**super().get_fields(), "context": context}


class ClusterSpec(TenantSpec):
    PROVIDERS = Cluster.PROVIDERS

    description = Text()
    groupName = Reference(apps.get_model("inventory.Group"), source="group")
    kubernetesVersion = Text(
        source="kubernetes_version", help_text="Such as 1.36; by default the newest of its source."
    )
    rkeConfig = RKEConfigField(source="rke_config")
    importedConfig = ImportedConfig(source="*")
    gkeConfig = GKEConfigField(source="gke_config")
    aksConfig = AKSConfigField(source="aks_config")
    clusterApiConfig = ClusterApiConfigField(source="cluster_api_config")
    approvedPlan = Text(
        source="approved_plan", help_text="The digest from `plan/`, or `any` for every plan that your own edit makes."
    )
    managementStrategy = Text(source="management_strategy", help_text="Distinct, the default, or Pivoted.")
    template = TemplateUse(source="*", help_text="With this, the rest of the spec and the pools come from a template.")
    owners = TextList(help_text="User names. They change and delete it, and have all rights in it.")
    viewers = TextList(help_text="User names. They see it, and read all in it but Secrets.")
    ownerGroups = TextList(source="owner_groups", help_text="Groups of an identity provider, as owners.")
    viewerGroups = TextList(source="viewer_groups", help_text="Groups of an identity provider, as viewers.")
    recoveryPassphrase = Text(source="recovery_passphrase", write_only=True, help_text="For a Pivoted cluster.")

    def to_representation(self, instance: Cluster) -> dict[str, Any]:
        hidden = [key for key, provider in self.PROVIDERS.items() if provider != instance.provider_name]
        if not instance.uses_engine:
            hidden += ["approvedPlan", "managementStrategy"]
        if not instance.template_id:
            hidden.append("template")
        return {key: value for key, value in super().to_representation(instance).items() if key not in hidden}


extend_schema_field(ClusterSpec)(ClusterSpecField)


class ComponentMetadata(StrictSerializer):
    name = Text()


class ComponentCondition(StrictSerializer):
    type = Text()
    status = Text()
    message = Text()
    error = Text()


class ComponentStatus(StrictSerializer):
    metadata = ComponentMetadata()
    conditions = ComponentCondition(many=True)


class ComponentStatuses(StrictSerializer):
    items = serializers.ListField(child=Object(ComponentStatus), source="component_statuses")


class Step(StrictSerializer):
    name = Text()
    state = serializers.ChoiceField(["Pending", "Running", "Done", "Failed"])
    startedAt = Text()
    seconds = serializers.FloatField(required=False)


class ClusterStatus(ReconciledStatus):
    apiEndpoint = Text(source="api_endpoint")
    caCert = Text(source="ca_cert", help_text="PEM.")
    insecureSkipTLSVerify = Flag(source="skips_tls_verification")
    version = Text(source="running_version")
    componentStatuses = ComponentStatuses(source="*")
    capacity = TextMap()
    allocatable = TextMap()
    requested = TextMap()
    limits = TextMap()
    nodeCount = Number(source="node_count")
    readyNodeCount = Number(source="ready_node_count")
    steps = Step(many=True)


class ClusterSerializer(ResourceSerializer):
    spec = ClusterSpec(source="*")
    status = ClusterStatus(source="*", read_only=True)

    def write(self, actor: User, obj: Any, wanted: applying.Wanted) -> Cluster:
        return applying.write(self, super().write, actor, obj, wanted)

    def assign(self, obj: Any) -> None:
        super().assign(obj)
        spec = self.initial_data.get("spec") or {}
        chosen = [provider for key, provider in ClusterSpec.PROVIDERS.items() if spec.get(key) is not None]
        obj.provider_name = chosen[0] if len(chosen) == 1 else ""


class KubeconfigOptions(StrictSerializer):
    validDays = Number(min_value=1, max_value=MAX_DAYS, help_text=f"From 1 to {MAX_DAYS}; {DEFAULT_DAYS} by default.")


class Kubeconfig(StrictSerializer):
    kubeconfig = Text()
    expiresAt = Time(source="expires_at")
    message = Text(help_text="Says why it expires sooner than requested, if it does.")


class LogEntry(StrictSerializer):
    time = Time(source="created_at")
    node = Text(source="source")
    text = Text()
    error = Flag(source="is_error")


class Log(StrictSerializer):
    items = LogEntry(many=True)


class ClusterViewSet(Creatable, ReconciledViewSet):
    model = Cluster
    serializer_class = ClusterSerializer

    @extend_schema(request=KubeconfigOptions, responses=Kubeconfig)
    @action(detail=True, methods=["post"])
    def kubeconfig(self, request: Request, **_: str) -> Response:
        """Issue a kubeconfig for the caller. It stops working with their access grant, or with this request's token."""
        days = self.read(KubeconfigOptions).get("validDays") or DEFAULT_DAYS
        issued = issue_kubeconfig(self.user, self.get_object(), days)
        return Response(Kubeconfig(issued).data, headers={"Cache-Control": "no-store"})

    @extend_schema(responses=TemplateDifferences)
    @action(detail=True)
    def differences(self, request: Request, **_: str) -> Response:
        """List the settings in which it differs from its revision of its template."""
        cluster = self.get_object()
        latest = cluster.template.latest_revision if cluster.template else None
        return Response(TemplateDifferences({"latestRevision": latest, "items": from_template(cluster)}).data)

    @extend_schema(responses=Log)
    @action(detail=True)
    def log(self, request: Request, **_: str) -> Response:
        """The provisioning log, oldest line first."""
        return Response(Log({"items": LogLine.last(self.get_object(), LogLine.MAX_PER_SUBJECT)}).data)


class AccessGrantSpec(TenantSpec):
    userName = Text(source="name", read_only=True)


class AccessGrantStatus(ReconciledStatus):
    bindingName = Text(source="binding_name")
    lastIssuedAt = Time(source="last_issued_at")


class AccessGrantSerializer(ResourceSerializer):
    spec = AccessGrantSpec(source="*")
    status = AccessGrantStatus(source="*", read_only=True)


class AccessGrantViewSet(ReconciledViewSet):
    model = AccessGrant
    serializer_class = AccessGrantSerializer
