"""The API of release sources and added releases, and a cluster's view of its release."""

from rest_framework import serializers

from console.core.api.serializers import Object, ResourceSerializer, Status, StrictSerializer, Text, TextMap
from console.core.api.views import Creatable
from nodes.models import KubernetesRelease, ReleaseSource
from nodes.releases import summary
from nodes.values.addons.defaults import State
from nodes.values.releases.catalogue import Components


class OfferedRelease(StrictSerializer):
    version = Text()
    endOfLife = serializers.DateField(source="end_of_life", allow_null=True)
    components = TextMap()


class ReleaseSourceSpec(StrictSerializer):
    location = Text(help_text="A mirror's URL or absolute path. The built-in sources have none.")
    description = Text()


class ReleaseSourceStatus(Status):
    releases = OfferedRelease(many=True, help_text="The catalogue. A mirror may lack the files of some.")

    def to_representation(self, source: ReleaseSource) -> dict[str, object]:
        source.releases = summary.offered_by(source)  # type: ignore[attr-defined]
        return super().to_representation(source)


class ReleaseSourceSerializer(ResourceSerializer):
    spec = ReleaseSourceSpec(source="*")
    status = ReleaseSourceStatus(source="*", read_only=True)


class ReleaseSourceViewSet(Creatable):
    model = ReleaseSource
    serializer_class = ReleaseSourceSerializer


class KubernetesReleaseSpec(StrictSerializer):
    version = Text(help_text="The newest patch of its minor version.")
    endOfLife = serializers.DateField(source="end_of_life", required=False, allow_null=True)
    minHostContainerd = Text(source="min_host_containerd")
    components = Object(
        Components, help_text="Versions by component. One that is left out is that of the release before."
    )


class KubernetesReleaseSerializer(ResourceSerializer):
    spec = KubernetesReleaseSpec(source="*")
    status = Status(source="*", read_only=True)


class KubernetesReleaseViewSet(Creatable):
    model = KubernetesRelease
    serializer_class = KubernetesReleaseSerializer


class DefaultPart(StrictSerializer):
    state = serializers.ChoiceField(list(map(str, State)))
    message = Text()
