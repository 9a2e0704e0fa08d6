from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from ..models import Token
from .writing import CreatePage


def reveal(request: HttpRequest, token: Token) -> HttpResponse:
    """The answer to the request that made the token. A redirect would have to store the secret."""
    return render(request, "core/token/created.html", {"object": token, "console_url": settings.MOORAGE.url})


class CreateToken(CreatePage):
    def saved(self, obj: Token) -> HttpResponse:
        return reveal(self.request, obj)
