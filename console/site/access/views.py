"""The Access tab of objects and of users, and the same in the API."""

from typing import Any, cast

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from clusters.models import Cluster, ClusterTemplate
from console.core.api.serializers import Flag, StrictSerializer, Text, TextList
from console.core.models import GivesRoles, Resource, TenantResource, User
from console.core.pages.reading import TabPage
from console.core.resource.lookup import Scope
from console.core.values.problems import Invalid, Problem
from tenancy.models import Namespace, Project, ServiceAccount

from . import reach

MAX_SUGGESTED = 500
#: The kind that each query parameter names.
SUBJECTS: dict[str, type[Resource]] = {
    "user": User,
    "serviceAccount": ServiceAccount,
    "cluster": Cluster,
    "project": Project,
    "clusterTemplate": ClusterTemplate,
}


def holdings_of(reader: User, obj: TenantResource) -> list[reach.Holding]:
    user = obj.user if isinstance(obj, ServiceAccount) else obj
    return reach.reach_of(reader, user) if isinstance(user, User) else reach.who_reaches(reader, obj)


class AccessTab(TabPage):
    template_name = "site/access/tab.html"
    tab = "access"

    def get_context_data(self, **_: Any) -> dict[str, Any]:
        obj = self.object
        holdings = holdings_of(self.user, obj)
        people = User.objects.filter(tenant=obj.tenant_id, is_active=True, project_uid=None)
        return super().get_context_data(
            holdings=holdings[: reach.MAX_HOLDINGS],
            is_truncated=len(holdings) > reach.MAX_HOLDINGS,
            is_about_user=isinstance(obj, User | ServiceAccount),
            roles=obj.ROLES if isinstance(obj, GivesRoles) else (),
            suggested=people.values_list("name", flat=True)[:MAX_SUGGESTED] if self.user.sees_whole_tenant else (),
        )


class RoleHolding(StrictSerializer):
    userName = Text(source="user.name", default="", help_text="Empty for a group's own row.")
    groups = TextList(help_text="The groups that give the role, unless the user is listed by name.")
    enabled = Flag(source="user.is_active", default=True)
    role = Text(source="role.name")
    rights = Text(source="role.rights")
    kind = Text(source="giver_kind", help_text="What gives the role.")
    name = Text(source="giver.name", default="", help_text="Empty if you cannot see it.")


class RoleHoldings(StrictSerializer):
    items = RoleHolding(many=True)
    truncated = Flag(help_text=f"Whether there are more than {reach.MAX_HOLDINGS:,}.")


class AccessView(APIView):
    model = User

    @extend_schema(
        parameters=[
            *(OpenApiParameter(name, str, description=f"A {model.noun()}.") for name, model in SUBJECTS.items()),
            OpenApiParameter("namespace", str, description="With `project`: one of its namespaces."),
        ],
        responses=RoleHoldings,
    )
    def get(self, request: Request) -> Response:
        """List who can reach an object, or what a user can reach: by default, you. Superusers reach everything."""
        reader, query = cast(User, request.user), request.query_params
        named = [name for name in SUBJECTS if name in query]
        if len(named) > 1:
            raise Invalid(Problem(named[1], f"Give only one of {', '.join(SUBJECTS)}."))
        if "namespace" in query and named != ["project"]:
            raise Invalid(Problem("namespace", "Give its project too."))
        tenant = Scope.of(request, User, {}).tenant_name
        if "namespace" in query:
            obj = Scope(reader, Namespace, tenant, query["project"]).get(query["namespace"])
        elif named:
            obj = Scope(reader, SUBJECTS[named[0]], tenant, "").get(query[named[0]])
        elif Scope.of(request, User, {}).tenant != reader.tenant:
            raise Invalid(Problem("tenant", "Name an object of that tenant."))
        else:
            obj = reader
        holdings = holdings_of(reader, obj)
        answer = {"items": holdings[: reach.MAX_HOLDINGS], "truncated": len(holdings) > reach.MAX_HOLDINGS}
        return Response(RoleHoldings(answer).data)
