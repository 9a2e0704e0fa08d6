"""The APIs of namespaces, and of their kubeconfigs, emigrations and apps."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Object,
    ReconciledStatus,
    ResourceSerializer,
    Status,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    TextMap,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet, ResourceList, ResourceViewSet
from console.core.values.problems import Invalid, Problem
from tenancy.models import App, Namespace, NamespaceGrant, NsEmigration
from tenancy.namespaces import kubeconfigs

from .base import Amounts, ContainerDefaults, FinalizedSpec, LockableStatus, PhasedStatus, RenewableViewSet


class NamespaceSpec(FinalizedSpec):
    clusterName = Text(source="cluster_name", help_text="May be left out where the project has one cluster.")
    clusterType = Text(source="cluster.provider_name", read_only=True)
    clusterVersion = Text(source="cluster.running_version", read_only=True)
    clusterDisplayName = Text(source="cluster_name", read_only=True)
    namespace = Text(help_text="Its name in the cluster; `metadata.name` by default.")
    hard = Object(Amounts, help_text='Resource names with quantities, such as {"cpu": 2, "memory": "4Gi"}.')
    containerDefaults = ContainerDefaults()
    podSecurity = Text(source="pod_security", help_text="restricted, baseline (the default) or privileged.")
    adopt = Flag(help_text="For administrators: take over the namespace if it exists.")


class ClusterTrust(StrictSerializer):
    caCertPem = Text(source="ca_cert")
    apiServer = Text(source="api_endpoint")


class NamespaceStatus(LockableStatus):
    resourceQuotaName = Text(source="quota_name")
    used = TextMap()
    cachedSpecHard = TextMap(source="hard")
    certificate = ClusterTrust(source="cluster", help_text="The certificate and its key come only from `certificate/`.")
    adopted = Flag()
    formerMembers = TextList(source="former_members", help_text="They may have copied service account tokens.")
    renewingServiceAccounts = Flag(source="is_renewing")


class NamespaceSerializer(ResourceSerializer):
    spec = NamespaceSpec(source="*")
    status = NamespaceStatus(source="*", read_only=True)


class CertificateOptions(StrictSerializer):
    validDays = Text(help_text="From 1 to 3650; 365 by default.")


class Certificate(StrictSerializer):
    kubeconfig = Text()
    method = serializers.ChoiceField(["certificate", "serviceAccount"])
    expiresAt = Time(source="credential.expires_at", help_text="As the cluster issued it, or when the API token ends.")
    message = Text(help_text="Explains how this differs from what was requested.")
    certPem = Text(source="credential.certificate")
    keyPem = Text(source="credential.key")
    caCertPem = Text(source="connection.ca")
    apiServer = Text(source="connection.server")


class NamespaceViewSet(RenewableViewSet):
    model = Namespace
    serializer_class = NamespaceSerializer

    @extend_schema(request=CertificateOptions, responses=Certificate, parameters=[OpenApiParameter("validDays", int)])
    @action(detail=True, methods=["post"])
    def certificate(self, request: Request, **_: str) -> Response:
        """Issue a kubeconfig for this namespace, in the caller's name and with their rights."""
        record = self.get_object()
        options = CertificateOptions(data=dict(request.data))
        options.is_valid(raise_exception=True)
        given = {options.validated_data.get("validDays"), request.query_params.get("validDays")} - {None, ""}
        if len(given) > 1:
            raise Invalid(Problem("validDays", "The body and the query give different numbers."))
        days = kubeconfigs.parse_valid_days(next(iter(given), None))
        issued = kubeconfigs.issue(self.user, record, days)
        return Response(Certificate(issued).data, headers={"Cache-Control": "no-store"})


class AllNamespaces(ResourceList):
    """Every visible namespace, of all projects."""

    model = Namespace
    serializer_class = NamespaceSerializer


class NamespaceGrantSpec(TenantSpec):
    userName = Text(source="user.name", read_only=True)
    namespace = Text(source="namespace.name", read_only=True)


class NamespaceGrantStatus(Status):
    identity = Text(help_text="The user name in its certificates.")
    serviceAccount = Flag(source="has_service_account")
    lastIssuedAt = Time(source="last_issued_at")
    expiresAt = Time(source="expires_at")


class NamespaceGrantSerializer(ResourceSerializer):
    spec = NamespaceGrantSpec(source="*")
    status = NamespaceGrantStatus(source="*", read_only=True)


class NamespaceGrantViewSet(ResourceViewSet):
    model = NamespaceGrant
    serializer_class = NamespaceGrantSerializer


class NsEmigrationSpec(TenantSpec):
    namespace = Text(source="source_name", help_text="The name of the namespace's record in this project.")
    nsShowName = Text(source="real_name", read_only=True)
    destination = Text(source="destination_name")


class NsEmigrationSerializer(ResourceSerializer):
    spec = NsEmigrationSpec(source="*")
    status = PhasedStatus(source="*", read_only=True)


class NsEmigrationViewSet(Creatable, ReconciledViewSet):
    model = NsEmigration
    serializer_class = NsEmigrationSerializer


class AppSpec(TenantSpec):
    namespace = Text(source="namespace_name", help_text="The name of the namespace's record in this project.")
    releaseName = Text(source="release_name", help_text="By default the app's name, or else the chart's.")
    chartGroup = Text(source="chart_group_name", help_text="A chart group of this project, or of a sub-project.")
    chart = Text()
    version = Text(source="chart_version")
    values = Text(trim_whitespace=False, help_text="YAML.")
    secretValues = Text(source="secret_values", write_only=True, trim_whitespace=False, help_text="YAML.")
    adopt = Flag(help_text="Take over a Helm release of this name that Moorage did not install.")


class AppSerializer(ResourceSerializer):
    spec = AppSpec(source="*")
    status = ReconciledStatus(source="*", read_only=True)


class AppViewSet(Creatable, ReconciledViewSet):
    model = App
    serializer_class = AppSerializer
