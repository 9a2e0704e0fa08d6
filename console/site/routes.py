"""The routes of access, attention items, discovery and search, which belong to no kind."""

from typing import Any

from django.urls import path
from rest_framework.routers import SimpleRouter

from .access.views import AccessView
from .alerts.views import AttentionPage, AttentionViewSet
from .discovery import DiscoveryView
from .search.views import SearchPage


def api_routes() -> list[Any]:
    router = SimpleRouter()
    router.register("attention", AttentionViewSet, basename="api-attention")
    return [path("access/", AccessView.as_view()), path("discovery/", DiscoveryView.as_view()), *router.urls]


def page_routes() -> list[Any]:
    return [path("attention/", AttentionPage.as_view()), path("search/", SearchPage.as_view())]
