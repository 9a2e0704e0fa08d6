"""Cluster templates in the API, and what they add to a cluster's."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters.models import ClusterTemplate
from clusters.values.templates import Variable
from console.core.api.serializers import (
    Number,
    Object,
    Reference,
    ResourceSerializer,
    Status,
    StrictSerializer,
    TenantSpec,
    Text,
    TextList,
    Time,
)
from console.core.api.views import Creatable

MAX_LISTED = 100


class ClusterSpecField(Object):
    """The API of clusters attaches the schema."""


class NodePoolSpecField(Object):
    """The app of nodes attaches the schema."""


class AddOnSpecField(Object):
    """The app of nodes attaches the schema."""


class TemplateUse(StrictSerializer):
    name = Reference(ClusterTemplate, source="template")
    revision = Number(source="template_revision", help_text="By default, the latest. Changing it applies the other.")
    variables = Object(
        dict[str, str | int | bool],
        source="template_variables",
        help_text="Each that is left out has the template's own value.",
    )


class TemplateDifference(StrictSerializer):
    path = Text()
    template = Text(source="old", help_text="Empty if the template lacks this pool.")
    cluster = Text(source="new", help_text="Empty if the cluster does not set it.")


class TemplateDifferences(StrictSerializer):
    latestRevision = Number(allow_null=True, help_text="Null for a cluster with no template.")
    items = TemplateDifference(many=True)


class TemplateContent(StrictSerializer):
    cluster = ClusterSpecField(source="cluster_spec", help_text="The spec of each cluster.")
    nodePools = serializers.DictField(child=NodePoolSpecField(), source="node_pools", required=False)
    addOns = serializers.DictField(child=AddOnSpecField(), source="add_ons", required=False)
    variables = serializers.ListField(child=Object(Variable), required=False, help_text="What its users may change.")


class ClusterTemplateSpec(TenantSpec, TemplateContent):
    description = Text()
    creators = TextList(help_text="User names. They make clusters from it, and own them.")
    creatorGroups = TextList(source="creator_groups", help_text="Groups of an identity provider, as creators.")
    maxClusters = Number(source="max_clusters", help_text="For each creator, at a time. By default, 1.")


class ClusterTemplateStatus(Status):
    revision = Number(source="latest_revision", help_text="Each change of its content makes the next one.")


class ClusterTemplateSerializer(ResourceSerializer):
    spec = ClusterTemplateSpec(source="*")
    status = ClusterTemplateStatus(source="*", read_only=True)


class Revision(StrictSerializer):
    number = Number()
    author = Text()
    creationTimestamp = Time(source="created_at")
    content = TemplateContent(source="as_template")


class Revisions(StrictSerializer):
    items = Revision(many=True)


class ClusterTemplateViewSet(Creatable):
    model = ClusterTemplate
    serializer_class = ClusterTemplateSerializer

    @extend_schema(responses=Revisions)
    @action(detail=True)
    def revisions(self, request: Request, **_: Any) -> Response:
        """List its last 100 revisions, newest first."""
        return Response(Revisions({"items": self.get_object().revisions.all()[:MAX_LISTED]}).data)
