from typing import Any

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef
from rest_framework import serializers

from console.core.api.serializers import Flag, Object, Reference, ResourceSerializer, Text, TextList
from console.core.models import ResourceQuerySet

from .. import usage
from ..models import Namespace, Project
from .base import FinalizedSpec, LockableStatus, RenewableViewSet


class ProjectSpec(FinalizedSpec):
    displayName = Text(source="display_name")
    parentProjectName = Reference(Project, source="parent_project", help_text="Changing it moves the project.")
    members = TextList(help_text="User names. They manage its namespaces and sub-projects, all the way down.")
    viewers = TextList(help_text="User names. They only read.")
    memberGroups = TextList(source="member_groups", help_text="Groups of an identity provider, as members.")
    viewerGroups = TextList(source="viewer_groups", help_text="Groups of an identity provider, as viewers.")
    clusters = Object(help_text='By cluster, such as {"prod": {"hard": {"cpu": 8}}}. An empty `hard` is no limit.')
    networkIsolation = Flag(source="network_isolation")


class ProjectStatus(LockableStatus):
    clusters = serializers.SerializerMethodField(
        help_text="By cluster: `used` is allocated to sub-projects and namespaces; `consumed` is what runs in them."
    )
    calculatedChildProjects = TextList(source="child_names")
    calculatedNamespaces = TextList(source="namespace_names")
    cachedSpecClusters = Object(source="clusters")
    cachedParent = Reference(Project, source="parent_project")

    def get_clusters(self, project: Project) -> dict[str, Any]:
        return {
            cluster: {
                key: {each.resource: each.exact[figure] for each in usages}
                for key, figure in (("used", "allocated"), ("consumed", "consumed"))
            }
            for cluster, usages in usage.of_project(project).items()
        }


class ProjectSerializer(ResourceSerializer):
    spec = ProjectSpec(source="*")
    status = ProjectStatus(source="*", read_only=True)


class ProjectViewSet(RenewableViewSet):
    model = Project
    serializer_class = ProjectSerializer

    def get_queryset(self) -> ResourceQuerySet:
        children = Project.objects.filter(parent_project=OuterRef("pk")).values("name")
        namespaces = Namespace.objects.filter(project=OuterRef("pk")).values("name")
        rows = super().get_queryset()
        return rows.annotate(child_names=ArraySubquery(children), namespace_names=ArraySubquery(namespaces))
