from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render

from console.core.models import Token
from console.core.pages.writing import CreatePage


def reveal(request: HttpRequest, token: Token) -> HttpResponse:
    """Show a new token's secret in the response that creates it. A redirect would have to store the secret."""
    return render(request, "core/token/created.html", {"object": token, "console_url": settings.MOORAGE.url})


class CreateToken(CreatePage):
    chooses_tenant = False

    def setup(self, request: HttpRequest, *args: Any, **kwargs: Any) -> None:
        """Ignore `?tenant=`, since a token always belongs to its creator's tenant."""
        request.GET = QueryDict()
        super().setup(request, *args, **kwargs)

    def saved(self, obj: Token) -> HttpResponse:
        return reveal(self.request, obj)
