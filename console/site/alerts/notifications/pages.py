from typing import Any

from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect

from console.core.forms import ResourceForm
from console.core.models import User
from console.core.pages.base import KindPage
from console.core.pages.writing import CreatePage

from . import delivery
from .models import DELIVERED, NotificationChannel

Type = NotificationChannel.Type


class CreateChannel(CreatePage):
    def subject(self) -> Any:
        channel: Any = super().subject()
        channel.type = self.request.GET.get("type", Type.WEBHOOK.value)
        if channel.type not in Type.values:
            raise Http404
        return channel

    def show(self, form: ResourceForm, **context: Any) -> HttpResponse:
        query = self.request.GET.copy()
        modes = []
        for value, title in Type.choices:
            query["type"] = value
            modes.append({"title": title, "url": f"?{query.urlencode()}", "active": value == form.instance.type})
        return super().show(form, modes=modes, submit="Create channel")


class SendTest(KindPage):
    http_method_names = ["post"]

    def post(self, request: HttpRequest, **_: str) -> HttpResponse:
        result = delivery.send_test(self.user, self.object).condition(DELIVERED)
        if result.status:
            messages.success(request, "The test was delivered.")
        else:
            messages.error(request, f"The test was not delivered. {result.message}")
        return redirect(self.object)


def details(user: User, channel: NotificationChannel) -> dict[str, Any]:
    return {"waiting": channel.notices.filter(settled_at=None).count()}
