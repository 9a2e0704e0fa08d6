from collections.abc import Callable
from typing import Any, TypedDict

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import OuterRef
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from console.core.api.serializers import Flag, Object, Reference, ResourceSerializer, StrictSerializer, Text, TextList
from console.core.models import Resource, ResourceQuerySet, User
from tenancy.models import Namespace, Project
from tenancy.projects import departures, usage
from tenancy.values import amounts

from .base import Amounts, ContainerDefaults, FinalizedSpec, LockableStatus, RenewableViewSet


class ClusterQuota(BaseModel):
    hard: Amounts = {}


class ClusterUsage(TypedDict):
    used: dict[str, str]
    consumed: dict[str, str]


class StillListed(TypedDict, total=False):
    userName: str
    groupName: str
    projects: list[str]


class ProjectSpec(FinalizedSpec):
    displayName = Text(source="display_name")
    parentProjectName = Reference(Project, source="parent_project", help_text="Changing it moves the project.")
    owners = TextList(help_text="User names. They are members, and also manage its people and service accounts.")
    members = TextList(help_text="User names. They manage its namespaces and sub-projects, all the way down.")
    viewers = TextList(help_text="User names. They only read.")
    ownerGroups = TextList(source="owner_groups", help_text="Groups of an identity provider, as owners.")
    memberGroups = TextList(source="member_groups", help_text="Groups of an identity provider, as members.")
    viewerGroups = TextList(source="viewer_groups", help_text="Groups of an identity provider, as viewers.")
    clusters = Object(
        dict[str, ClusterQuota],
        help_text='By cluster, such as {"prod": {"hard": {"cpu": 8}}}. An empty `hard` is no limit.',
    )
    containerDefaults = ContainerDefaults()
    networkIsolation = Flag(source="network_isolation")


class ProjectStatus(LockableStatus):
    clusters = serializers.SerializerMethodField(
        help_text="By cluster: `used` is allocated to sub-projects and namespaces; `consumed` is what runs in them."
    )
    calculatedChildProjects = TextList(source="child_names")
    calculatedNamespaces = TextList(source="namespace_names")
    cachedSpecClusters = Object(dict[str, ClusterQuota], source="clusters")
    cachedParent = Reference(Project, source="parent_project")
    stillListedBelow = serializers.SerializerMethodField(
        method_name="get_still_listed", help_text="Users and groups that lost a role here, and keep one in `projects`."
    )

    def get_still_listed(self, project: Project) -> list[StillListed]:
        entries: list[Any] = []
        for departure in departures.unresolved(project):
            who = {"userName": departure.user_name} if departure.user_name else {"groupName": departure.group_name}
            entries.append({**who, "projects": [below.name for below in (*departure.projects, *departure.by_group)]})
        return entries

    def get_clusters(self, project: Project) -> dict[str, ClusterUsage]:
        return {
            cluster: {
                "used": {row.resource: amounts.format_exact(row.resource, row.allocated) for row in rows},
                "consumed": {row.resource: amounts.format_exact(row.resource, row.consumed) for row in rows},
            }
            for cluster, rows in usage.of_project(project).items()
        }


class ProjectSerializer(ResourceSerializer):
    spec = ProjectSpec(source="*")
    status = ProjectStatus(source="*", read_only=True)

    def write(self, actor: User, obj: Resource, wanted: Callable[[Resource], Any]) -> Resource:
        if isinstance(obj, Project) and obj._state.adding:  # it has no children yet, so none need be looked up
            obj.child_names, obj.namespace_names = [], []
        return super().write(actor, obj, wanted)


class UserOrGroup(StrictSerializer):
    userName = Text(source="user_name")
    groupName = Text(source="group_name")


class ProjectViewSet(RenewableViewSet):
    model = Project
    serializer_class = ProjectSerializer

    def get_queryset(self) -> ResourceQuerySet:
        children = Project.objects.filter(parent_project=OuterRef("pk")).values("name")
        namespaces = Namespace.objects.filter(project=OuterRef("pk")).values("name")
        rows = super().get_queryset()
        return rows.annotate(child_names=ArraySubquery(children), namespace_names=ArraySubquery(namespaces))

    @extend_schema(request=UserOrGroup)
    @action(detail=True, methods=["post"])
    def removebelow(self, request: Request, **_: str) -> Response:
        """Remove a user or a group from every project below this one."""
        departures.remove_below(self.user, self.get_object(), **self._user_or_group())
        return Response(self.get_serializer(self.get_object()).data)

    @extend_schema(request=UserOrGroup)
    @action(detail=True, methods=["post"])
    def keepbelow(self, request: Request, **_: str) -> Response:
        """Leave a user or a group in the projects below, and remove them from `status.stillListedBelow`."""
        departures.keep_below(self.user, self.get_object(), **self._user_or_group())
        return Response(self.get_serializer(self.get_object()).data)

    def _user_or_group(self) -> dict[str, str]:
        body = UserOrGroup(data=self.request.data or {})
        body.is_valid(raise_exception=True)
        return {key: name or "" for key, name in body.validated_data.items()}
