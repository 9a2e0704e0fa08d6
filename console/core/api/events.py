from typing import Any

from rest_framework import serializers

from console.core.models import Event, User
from console.core.resource.filters import EventFilter

from .serializers import API_VERSION, StrictSerializer, Text, Time
from .views import RecordViewSet


class EventMetadata(StrictSerializer):
    name = Text(source="uid")
    uid = Text()
    creationTimestamp = Time(source="created_at")


class InvolvedObject(StrictSerializer):
    kind = Text(source="subject_kind")
    name = Text(source="subject_name")
    namespace = Text(source="parent_name")
    uid = Text(source="subject_uid")


class EventSpec(StrictSerializer):
    tenantID = Text(source="tenant.name", default="")
    involvedObject = InvolvedObject(source="*")
    type = serializers.SerializerMethodField()
    reason = Text()
    message = Text()
    userName = Text(source="actor_name", help_text="Empty where Moorage itself acted.")

    def get_type(self, event: Event) -> str:
        return "Warning" if event.is_warning else "Normal"


class EventSerializer(StrictSerializer):
    apiVersion = Text(default=API_VERSION)
    kind = Text(default="Event")
    metadata = EventMetadata(source="*")
    spec = EventSpec(source="*")


class EventViewSet(RecordViewSet):
    """What happened, newest first."""

    model = Event
    serializer_class = EventSerializer
    filterset_class = EventFilter

    def rows_for(self, user: User) -> Any:
        return Event.objects.for_user(user).for_display()
