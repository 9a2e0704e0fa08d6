"""The routes below `clusters/C/takeover/`."""

from django.http import Http404
from drf_spectacular.utils import extend_schema
from pydantic.json_schema import SkipJsonSchema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from clusters import api
from clusters.values.drain import DrainInput
from console.core.api.serializers import Flag, Object, StrictSerializer, Text, TextList, TextMap
from nodes.models import Takeover
from nodes.ssh.settings import CustomConfig
from nodes.takeover import actions
from nodes.values.takeover import PHASES

FINISHED_WARNING = "From now on, DELETE of the cluster or of a node wipes its hosts."


class SharedLogin(CustomConfig):
    """A login without what belongs to one host."""

    address: SkipJsonSchema[str] = ""
    host_key_fingerprint: SkipJsonSchema[str] = ""


class TakeoverInput(StrictSerializer):
    ssh = Object(
        SharedLogin, help_text="The keys of a node's `customConfig` that all hosts share, such as user and sshKey."
    )
    hosts = serializers.ListField(
        child=Object(CustomConfig),
        required=False,
        help_text="Each host's `customConfig`. By default, the addresses of the nodes.",
    )
    rkeState = Text(help_text="For RKE1: the text of cluster.rkestate.")
    clusterYml = Text(trim_whitespace=False, help_text="For RKE1: the text of cluster.yml, for its hosts.")
    releaseSource = Text(help_text="It must have the versions that the cluster runs.")
    nodeDrainInput = Object(DrainInput, help_text="For RKE1: the options of each worker's drain.")


class TakeoverApproval(StrictSerializer):
    digest = Text(help_text="If given, the report must not have changed since this was read.")
    fence = Flag(help_text="Needed if the report has a warning: fence out the console that built the cluster.")


class ForceInput(StrictSerializer):
    force = Flag(help_text="Once it is stuck: wait for no host, and leave out each step that fails.")


class TakeoverFinding(StrictSerializer):
    message = Text()
    remedy = Text(help_text="Only a blocker has one.")
    hosts = TextList(help_text="Empty if it is about the whole cluster.")


class TakeoverHost(StrictSerializer):
    name = Text()
    address = Text()
    roles = TextList()
    hostKeyFingerprint = Text(source="fingerprint")


class TakeoverReport(StrictSerializer):
    origin = Text(help_text="kubeadm, RKE1 or Moorage.")
    facts = TextMap()
    hosts = TakeoverHost(many=True)
    kept = TakeoverFinding(many=True)
    changes = TakeoverFinding(many=True)
    restarts = TakeoverFinding(many=True)
    blockers = TakeoverFinding(many=True)
    warning = Text()
    rkeConfig = api.RKEConfigField(source="config", help_text="The settings that the cluster will have.")


class TakeoverStep(StrictSerializer):
    title = Text()
    host = Text()
    interruptsAPI = Flag(source="interrupts_api", help_text="The Kubernetes API is unavailable during this step.")
    state = serializers.ChoiceField(["Pending", "Running", "Done", "Skipped", "Failed"])
    note = Text()


class TakeoverStatus(StrictSerializer):
    phase = serializers.ChoiceField(PHASES)
    digest = Text()
    report = TakeoverReport()
    steps = TakeoverStep(many=True)
    activity = Text(help_text="What the current step is waiting for.")
    failure = Text(help_text="Why it has stopped, until `resume/` or `rollback/`.")


class TakeoverFinish(TakeoverStatus):
    warning = serializers.SerializerMethodField()

    def get_warning(self, _: Takeover) -> str:
        return FINISHED_WARNING


ACCEPTED = {202: TakeoverStatus}


def _accepted(takeover: Takeover) -> Response:
    return Response(TakeoverStatus(takeover).data, status=202)


class WithTakeover(api.ClusterViewSet):
    @extend_schema(responses=TakeoverStatus)
    @action(detail=True)
    def takeover(self, request: Request, **_: str) -> Response:
        """Read the takeover's report and its progress."""
        takeover = Takeover.of(self.get_object())
        if takeover is None:
            raise Http404(actions.NOT_STARTED)
        return Response(TakeoverStatus(takeover).data)

    @extend_schema(request=TakeoverInput, responses=ACCEPTED)
    @takeover.mapping.post
    def start_takeover(self, request: Request, **_: str) -> Response:
        """Inspect an imported cluster and its hosts, changing nothing. With no body, inspect again."""
        given = self.read(TakeoverInput)
        return _accepted(actions.start(self.user, self.get_object(), given))

    @extend_schema(request=None, responses={204: None})
    @takeover.mapping.delete
    def discard_takeover(self, request: Request, **_: str) -> Response:
        """Forget a takeover that has not been approved, or that was rolled back, with its SSH keys."""
        actions.discard(self.user, self.get_object())
        return Response(status=204)

    @extend_schema(request=TakeoverApproval, responses=ACCEPTED)
    @action(detail=True, methods=["post"], url_path="takeover/approve")
    def approve_takeover(self, request: Request, **_: str) -> Response:
        """Take a snapshot, and convert the hosts one at a time."""
        given = self.read(TakeoverApproval)
        return _accepted(actions.approve(self.user, self.get_object(), **given))

    @extend_schema(request=None, responses=ACCEPTED)
    @action(detail=True, methods=["post"], url_path="takeover/resume")
    def resume_takeover(self, request: Request, **_: str) -> Response:
        """Go on with a takeover that a failure stopped."""
        return _accepted(actions.resume(self.user, self.get_object()))

    @extend_schema(request=ForceInput, responses=ACCEPTED)
    @action(detail=True, methods=["post"], url_path="takeover/rollback")
    def roll_back_takeover(self, request: Request, **_: str) -> Response:
        """Give the hosts back to the tool that built the cluster, keeping the live data."""
        given = self.read(ForceInput)
        return _accepted(actions.roll_back(self.user, self.get_object(), **given))

    @extend_schema(request=ForceInput, responses={202: TakeoverFinish})
    @action(detail=True, methods=["post"], url_path="takeover/finish")
    def finish_takeover(self, request: Request, **_: str) -> Response:
        """Give up the rollback. From then on, DELETE of the cluster or of a node wipes its hosts."""
        given = self.read(ForceInput)
        return Response(TakeoverFinish(actions.finish(self.user, self.get_object(), **given)).data, status=202)
