from typing import Any, cast

from rest_framework import viewsets

from console.core.models import User

from .lists import ListFilter


class RecordViewSet(viewsets.ReadOnlyModelViewSet[Any]):
    """The list and detail routes of read-only records that are not resources, such as events and audit entries."""

    model: Any
    filter_backends = [ListFilter]
    lookup_field = "uid"
    lookup_url_kwarg = "name"

    def get_queryset(self) -> Any:
        if getattr(self, "swagger_fake_view", False):
            return self.model.objects.none()
        return self.rows_for(cast(User, self.request.user))

    def rows_for(self, user: User) -> Any:
        raise NotImplementedError
