"""The fields, serializers and actions that the APIs of projects and their parts share."""

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import (
    Flag,
    Object,
    ReconciledStatus,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    TheObject,
    Time,
)
from console.core.api.views import Creatable, ReconciledViewSet
from tenancy.namespaces import renewal
from tenancy.projects import lifecycle

#: Resource names with quantities. An answer has each as text.
Amounts = dict[str, str | float]


class ResourceDefaults(StrictSerializer):
    requests = Object(Amounts)
    limits = Object(Amounts)


class ContainerDefaults(Object):
    def __init__(self) -> None:
        example = '{"requests": {"cpu": "100m"}, "limits": {"cpu": 2, "memory": "1Gi"}}'
        super().__init__(
            ResourceDefaults, source="container_defaults", help_text=f"For containers that set none, such as {example}."
        )


class FinalizedSpec(TenantSpec):
    finalizers = TextList(read_only=True)


class PhasedStatus(ReconciledStatus):
    lastTransitionTime = Time(source="phase_since")
    reason = Text(source="cause.reason")
    message = Text(source="cause.message")


class LockableStatus(PhasedStatus):
    locked = Flag()


class LockableViewSet(Creatable, ReconciledViewSet):
    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def lock(self, request: Request, **_: str) -> Response:
        """Block changes to it. Workloads keep running, and users can still be removed."""
        return Response(self.get_serializer(lifecycle.set_lock(self.user, self.get_object(), locked=True)).data)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def unlock(self, request: Request, **_: str) -> Response:
        return Response(self.get_serializer(lifecycle.set_lock(self.user, self.get_object(), locked=False)).data)


class RenewableViewSet(LockableViewSet):
    @extend_schema(request=None, responses={202: TheObject})
    @action(detail=True, methods=["post"])
    def renewserviceaccounts(self, request: Request, **_: str) -> Response:
        """Revoke all service account tokens. For a project, this covers each namespace that has former members."""
        renewal.renew_or_decline(self.user, self.get_object(), renew=True)
        return self.accepted(self.get_object())

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def keepserviceaccounts(self, request: Request, **_: str) -> Response:
        """Decline the renewal, and clear `status.formerMembers`."""
        renewal.renew_or_decline(self.user, self.get_object(), renew=False)
        return Response(self.get_serializer(self.get_object()).data)
