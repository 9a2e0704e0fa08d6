from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters.models import Cluster
from console.core.api.serializers import (
    Object,
    ReconciledStatus,
    Reference,
    ResourceSerializer,
    Status,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet

from .host import names
from .models import Community, EdgeCluster
from .pki import credentials
from .values.endpoints import EndpointInput


class EdgeClusterSpec(TenantSpec):
    clusterName = Reference(Cluster, source="cluster", help_text="A managed cluster, from which the rest is filled in.")
    cidrs = TextList(help_text="Its pod and service ranges.")
    endpoints = serializers.ListField(
        child=Object(EndpointInput),
        required=False,
        help_text="Each has name, type, publicAddresses, subnets and nodeSubnets, and perhaps port and id.",
    )
    token = Text(write_only=True, help_text="A join token of your own. The action token/ generates one.")


class EdgeTunnel(StrictSerializer):
    own = Text()
    peer = Text()
    state = Text(help_text="Up, Connecting or Down.")
    message = Text()
    since = Text()


class EdgeClusterStatus(ReconciledStatus):
    tunnels = EdgeTunnel(many=True, help_text="Known only for a cluster that Moorage builds.")
    tokenExpiresAt = Time(source="token_expires_at", help_text="Null once the token is used or revoked.")
    enrolledAt = Time(source="enrolled_at")
    lastReportedAt = Time(source="reported_at", help_text="To the minute.")


class EdgeClusterSerializer(ResourceSerializer):
    spec = EdgeClusterSpec(source="*")
    status = EdgeClusterStatus(source="*", read_only=True)

    def writable(self, instance: Any) -> dict[str, Any]:
        """Leave out the derived fields, so that an export still applies after the nodes have changed."""
        data = super().writable(instance)
        if instance.is_derived:
            del data["spec"]["endpoints"]
        if instance.uses_engine:
            del data["spec"]["cidrs"]
        return data


class JoinToken(StrictSerializer):
    token = Text()
    expiresAt = Time(source="token_expires_at")
    server = serializers.SerializerMethodField(help_text="The address that the member connects to.")

    def get_server(self, edge_cluster: EdgeCluster) -> str:
        return names.url_for(edge_cluster.tenant.name)


class EdgeCertificate(StrictSerializer):
    name = Text()
    serial = Text()
    state = Text(help_text="Valid, Expired or Revoked.")
    issuedAt = Time(source="created_at")
    expiresAt = Time(source="expires_at")
    revokedAt = Time(source="revoked_at")


class EdgeCertificates(StrictSerializer):
    items = EdgeCertificate(many=True, source="certificates")


class Revocation(StrictSerializer):
    serial = Text(allow_blank=False, help_text="Leave this out to revoke every certificate, and the token.")


class EdgeClusterViewSet(Creatable, ReconciledViewSet):
    model = EdgeCluster
    serializer_class = EdgeClusterSerializer

    @extend_schema(request=None, responses={200: JoinToken})
    @action(detail=True, methods=["post"])
    def token(self, request: Request, **_: Any) -> Response:
        """Generate a join token, which replaces the last one. It enrols one member, within 12 hours."""
        return Response(JoinToken(credentials.new_token(self.user, self.get_object())).data)

    @extend_schema(request=None, responses={200: EdgeClusterSerializer})
    @action(detail=True, methods=["post"])
    def revoketoken(self, request: Request, **_: Any) -> Response:
        """Revoke the join token."""
        credentials.revoke_token(self.user, self.get_object())
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(responses={200: EdgeCertificates})
    @action(detail=True)
    def certificates(self, request: Request, **_: Any) -> Response:
        """List the certificates that were signed for the edge cluster, newest first."""
        return Response(EdgeCertificates(self.get_object()).data)

    @extend_schema(request=Revocation, responses={200: EdgeCertificates})
    @action(detail=True, methods=["post"])
    def revoke(self, request: Request, **_: Any) -> Response:
        """Revoke one certificate, or all of them."""
        credentials.revoke(self.user, self.get_object(), self.read(Revocation).get("serial", ""))
        return Response(EdgeCertificates(self.get_object()).data)


class CommunitySpec(TenantSpec):
    members = TextList(help_text="Names of endpoints, such as harbour.connector.")


class CommunityStatus(Status):
    unknownMembers = TextList(source="unknown_members", help_text="The members that match no endpoint yet.")


class CommunitySerializer(ResourceSerializer):
    spec = CommunitySpec(source="*")
    status = CommunityStatus(source="*", read_only=True)


class CommunityViewSet(Creatable):
    model = Community
    serializer_class = CommunitySerializer
