"""The API of a cluster's checks."""

from rest_framework import serializers

from console.core.api.serializers import ReconciledStatus, ResourceSerializer, StrictSerializer, TenantSpec, Text, Time
from console.core.api.views import Creatable, ReconciledViewSet
from nodes.models import ClusterCheck
from nodes.models.checks import Result


class CheckFinding(StrictSerializer):
    name = Text()
    result = serializers.ChoiceField(list(map(str, Result)))
    message = Text(help_text="What was seen, or the cause.")


class ClusterCheckStatus(ReconciledStatus):
    follows = Text(help_text="build, plan, restore, patch or rotation. Empty if somebody asked for it.")
    findings = CheckFinding(many=True)
    finishedAt = Time(source="finished_at")


class ClusterCheckSerializer(ResourceSerializer):
    spec = TenantSpec(source="*", required=False)
    status = ClusterCheckStatus(source="*", read_only=True)


class ClusterCheckViewSet(Creatable, ReconciledViewSet):
    model = ClusterCheck
    serializer_class = ClusterCheckSerializer
