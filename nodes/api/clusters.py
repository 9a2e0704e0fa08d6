"""The status fields and actions that the engine adds to the API of clusters."""

from typing import Any

from asgiref.sync import async_to_sync
from django.http import HttpResponse
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import api
from clusters.models import Cluster
from console.core.api.serializers import Flag, Object, StrictSerializer, Text, Time
from nodes.check.actions import request_check
from nodes.engine.certificates import renewal, table
from nodes.engine.transfer import adoption, release
from nodes.engine.upgrade import actions
from nodes.engine.upgrade.record import Rollout
from nodes.pools.roll_plan import RollPlan
from nodes.support import bundle
from nodes.values.balancers.record import Balancers

from .checks import ClusterCheckSerializer
from .health import SUPPORT_BUNDLE
from .plans import PATCH_HELP, ApproveInput, RolloutStatus, WholePlan
from .releases import DefaultPart
from .takeover import WithTakeover

NO_STORE = {"Cache-Control": "no-store"}


class ClusterStatus(api.ClusterStatus):
    rollout = serializers.SerializerMethodField()
    hold = Text(help_text="Paused or Stopped, while a plan waits for `resume/`.")
    defaults = serializers.DictField(child=DefaultPart(), source="default_parts", help_text="By add-on name.")
    loadBalancerVip = Text(source="balancers.address", help_text="The address that its load balancers serve.")
    loadBalancerMac = Text(source="balancers.mac", help_text="The MAC address of the active load balancer.")
    activeLoadBalancer = Text(source="balancers.active_name", help_text="The active load balancer's node.")

    def to_representation(self, cluster: Any) -> dict[str, Any]:
        cluster.balancers = Balancers.of(cluster)
        return super().to_representation(cluster)

    @extend_schema_field(RolloutStatus(allow_null=True))
    def get_rollout(self, cluster: Cluster) -> Any:
        return RolloutStatus(Rollout.of(cluster)).data if cluster.rollout else None


class ClusterSerializer(api.ClusterSerializer):
    status = ClusterStatus(source="*", read_only=True)


class PlanInput(StrictSerializer):
    spec = Object(api.ClusterSpec, help_text=PATCH_HELP)


class ClusterCertificate(StrictSerializer):
    name = Text()
    node = Text()
    readFrom = serializers.ChoiceField(["served", "file", "console"], source="source")
    serial = Text()
    notAfter = Time(source="not_after")
    state = serializers.ChoiceField(["Valid", "Expiring", "Expired"])


class Certificates(StrictSerializer):
    items = ClusterCertificate(many=True)


class ReleaseInput(StrictSerializer):
    passphrase = Text()


class ReclaimInput(StrictSerializer):
    force = Flag(help_text="Take it back even though another console has adopted it.")


class Bundle(StrictSerializer):
    bundle = Text()


class AdoptInput(StrictSerializer):
    passphrase = Text()
    bundle = Text()
    kubeconfig = Text(trim_whitespace=False, help_text="A Pivoted cluster's kubeconfig, instead of a bundle.")
    name = Text(help_text="By default, the cluster's previous name.")
    force = Flag(help_text="Adopt it even though another console has managed it since the bundle was made.")

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "context": Text()}  # a serializer has an attribute of this name


ACCEPTED = {202: ClusterSerializer}


class ClusterViewSet(WithTakeover):
    serializer_class = ClusterSerializer

    @extend_schema(request=PlanInput, responses=WholePlan)
    @action(detail=True, methods=["post"])
    def plan(self, request: Request, **_: str) -> Response:
        """Preview what would be restarted, drained or replaced, in order, and any blockers. It changes nothing."""
        with self.preview_with(self.read(PlanInput).get("spec", {})) as cluster:
            preview = actions.preview(cluster)
            plans = [RollPlan.of(pool) for pool in cluster.nodepools.for_display().filter(deleted_at=None)]
        outdated = [async_to_sync(plan.with_blockers)() for plan in plans if plan.nodes]
        return Response(WholePlan({**dict(actions.dry_run_plan(preview)), "pools": outdated}).data)

    @extend_schema(request=ApproveInput, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def approve(self, request: Request, **_: str) -> Response:
        """Approve the plan."""
        given = self.read(ApproveInput)
        return self.accepted(actions.approve(self.user, self.get_object(), **given))

    @extend_schema(request=None, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def pause(self, request: Request, **_: str) -> Response:
        """Pause the plan before its next step."""
        return self.accepted(actions.pause(self.user, self.get_object()))

    @extend_schema(request=None, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def resume(self, request: Request, **_: str) -> Response:
        """Resume a plan that is paused, or that a failure stopped."""
        return self.accepted(actions.resume(self.user, self.get_object()))

    @extend_schema(request=None, responses={202: ClusterCheckSerializer})
    @action(detail=True, methods=["post"])
    def check(self, request: Request, **_: str) -> Response:
        """Start a check, which runs real pods. Its findings appear below the cluster's `checks/`."""
        return Response(ClusterCheckSerializer(request_check(self.user, self.get_object())).data, status=202)

    @extend_schema(request=None, responses=SUPPORT_BUNDLE)
    @action(detail=True, methods=["post"])
    def supportbundle(self, request: Request, **_: str) -> HttpResponse:
        """Download the logs, settings and state of the cluster and its hosts as a .tar.gz, with no secret."""
        return bundle.download(self.user, self.get_object())

    @extend_schema(responses=Certificates)
    @action(detail=True)
    def certificates(self, request: Request, **_: str) -> Response:
        """List the certificates as last read from the hosts, soonest to expire first."""
        cluster = self.get_object()
        return Response(Certificates({"items": table.of_cluster(cluster, cluster.nodes.all())}).data)

    @extend_schema(request=None, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def readcertificates(self, request: Request, **_: str) -> Response:
        """Read the certificates from the hosts again now."""
        return self.accepted(renewal.request_refresh(self.user, self.get_object(), rotate=False))

    @extend_schema(request=None, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def rotatecertificates(self, request: Request, **_: str) -> Response:
        """Replace all certificates except the certificate authorities, with no outage."""
        return self.accepted(renewal.request_refresh(self.user, self.get_object(), rotate=True))

    @extend_schema(request=ReleaseInput, responses=Bundle)
    @action(detail=True, methods=["post"])
    def release(self, request: Request, **_: str) -> Response:
        """Stop managing the cluster, which keeps running, and issue the bundle that another console adopts."""
        passphrase = self.read(ReleaseInput).get("passphrase", "")
        return Response({"bundle": release.release(self.user, self.get_object(), passphrase)}, headers=NO_STORE)

    @extend_schema(request=ReclaimInput, responses=ACCEPTED)
    @action(detail=True, methods=["post"])
    def reclaim(self, request: Request, **_: str) -> Response:
        """Take back a released cluster."""
        return self.accepted(release.reclaim(self.user, self.get_object(), **self.read(ReclaimInput)))

    @extend_schema(request=AdoptInput, responses={201: ClusterSerializer})
    @action(detail=False, methods=["post"], url_path="_adopt")
    def adopt(self, request: Request, **_: str) -> Response:
        """Adopt a cluster that another console built, from its bundle or from the state stored in the cluster."""
        cluster = adoption.adopt(self.user, self.scope.tenant, adoption.Request(**self.read(AdoptInput)))
        return Response(self.get_serializer(cluster).data, status=201)
