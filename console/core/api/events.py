from typing import Any, cast

from rest_framework import serializers, viewsets

from ..filters import EventFilter
from ..models import Event, User
from .lists import ListFilter
from .serializers import API_VERSION, Part, Text, Time


class EventMetadata(Part):
    name = Text(source="uid")
    uid = Text()
    creationTimestamp = Time(source="created_at")


class InvolvedObject(Part):
    kind = Text(source="subject_kind")
    name = Text(source="subject_name")
    namespace = Text(source="parent_name")
    uid = Text(source="subject_uid")


class EventSpec(Part):
    tenantID = Text(source="tenant.name", default="")
    involvedObject = InvolvedObject(source="*")
    type = serializers.SerializerMethodField()
    reason = Text()
    message = Text()
    userName = Text(source="actor_name", help_text="Empty where Moorage itself acted.")

    def get_type(self, event: Event) -> str:
        return "Warning" if event.is_warning else "Normal"


class EventSerializer(Part):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="Event")
    metadata = EventMetadata(source="*")
    spec = EventSpec(source="*")


class EventViewSet(viewsets.ReadOnlyModelViewSet[Event]):
    """What happened, newest first."""

    model = Event
    serializer_class = EventSerializer
    filter_backends = [ListFilter]
    filterset_class = EventFilter
    lookup_field = "uid"
    lookup_url_kwarg = "name"

    def get_queryset(self) -> Any:
        if getattr(self, "swagger_fake_view", False):
            return Event.objects.none()
        return Event.objects.for_user(cast(User, self.request.user)).for_display()
