"""Two read-only routes that are not resources: the portal and the usage report."""

from typing import Any, cast

from django.db.models import BooleanField, ExpressionWrapper
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from console.core.api.serializers import API_VERSION, Flag, StrictSerializer, Text, TextMap
from console.core.models import User
from console.core.resource.lookup import Scope
from console.core.values.problems import Invalid, Problem
from tenancy.models import Project
from tenancy.models.projects import OWNER, below_role, reachable_by
from tenancy.pages.usage import as_download


class PortalMetadata(StrictSerializer):
    name = Text()


class PortalProject(StrictSerializer):
    phase = Text()
    role = serializers.ChoiceField(["owner", "member", "viewer"])

    def get_fields(self) -> dict[str, Any]:
        # Declared here, since a serializer has an attribute of its own called `parent`.
        return {**super().get_fields(), "parent": Text()}


class PortalSerializer(StrictSerializer):
    apiVersion = Text()
    kind = Text()
    metadata = PortalMetadata()
    tenantID = Text()
    administrator = Flag()
    projects = TextMap(help_text="Display names, by project.")
    extension = serializers.DictField(child=PortalProject())


class PortalView(APIView):
    model = Project

    @extend_schema(responses=PortalSerializer)
    def get(self, request: Request) -> Response:
        """List the projects that list the caller, and all projects below those."""
        user = cast(User, request.user)
        if Scope.of(request, Project, {}).tenant != user.tenant:
            raise Invalid(Problem("tenant", "The portal shows only your own tenant."))
        projects = Project.objects.filter(reachable_by(user, "lineage", "view"))
        is_member = ExpressionWrapper(reachable_by(user, "lineage", "fill"), BooleanField())
        is_owner = ExpressionWrapper(below_role(user, "lineage", OWNER), BooleanField())
        rows = projects.values(
            "name", "display_name", "phase", "parent_project__name", is_member=is_member, is_owner=is_owner
        )
        extension = {}
        for row in rows:
            role = "member" if row["is_member"] else "viewer"
            if row["is_owner"] and not user.limits.project_uid:
                role = "owner"
            extension[row["name"]] = {"phase": row["phase"], "parent": row["parent_project__name"] or "", "role": role}
        portal = {
            "apiVersion": API_VERSION,
            "kind": "Portal",
            "metadata": {"name": user.name},
            "tenantID": user.tenant.name,
            "administrator": user.is_staff,
            "projects": {row["name"]: row["display_name"] or row["name"] for row in rows},
            "extension": extension,
        }
        return Response(PortalSerializer(portal).data)


class UsageView(APIView):
    model = Project

    @extend_schema(responses={(200, "text/csv"): str})
    def get(self, request: Request) -> HttpResponse:
        """The usage report of every visible project, as CSV."""
        return as_download(Scope.of(request, Project, {}).rows())
