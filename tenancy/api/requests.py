"""The API of quota requests."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import ResourceSerializer, Status, StrictSerializer, TenantSpec, Text, TextMap, Time
from console.core.api.views import Creatable, ResourceList
from tenancy.models import QuotaRequest
from tenancy.quota import requests


class QuotaRequestSpec(TenantSpec):
    clusterName = Text(source="cluster_name", help_text="By default, the project's only cluster.")
    hard = TextMap(help_text='The new totals, such as {"cpu": "16"}.')
    reason = Text()


class QuotaRequestStatus(Status):
    requestedBy = Text(source="requested_by")
    earlierHard = TextMap(source="earlier_hard", help_text="The project's limits when it asked.")
    decidedBy = Text(source="decided_by")
    decidedAt = Time(source="decided_at")
    comment = Text()


class QuotaRequestSerializer(ResourceSerializer):
    spec = QuotaRequestSpec(source="*")
    status = QuotaRequestStatus(source="*", read_only=True)


class Answer(StrictSerializer):
    comment = Text(help_text="For the team that asked.")


class AllQuotaRequests(ResourceList):
    model = QuotaRequest
    serializer_class = QuotaRequestSerializer


class QuotaRequestViewSet(Creatable):
    model = QuotaRequest
    serializer_class = QuotaRequestSerializer

    @extend_schema(request=Answer)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, **_: str) -> Response:
        """Raise the project's limits as it asks."""
        return Response(self.get_serializer(requests.approve(self.user, self.get_object(), **self.read(Answer))).data)

    @extend_schema(request=Answer)
    @action(detail=True, methods=["post"])
    def decline(self, request: Request, **_: str) -> Response:
        """Leave the project's limits as they are."""
        return Response(self.get_serializer(requests.decline(self.user, self.get_object(), **self.read(Answer))).data)
