import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from prometheus_client import REGISTRY, Gauge

from console.core.live.consumer import open_pages
from console.core.ops.replicas import presence
from console.site.server.web import Web

# It is registered only in `handle`, so that no other process that imports this module reports it.
OPEN_PAGES = Gauge("moorage_open_pages", "Browser pages connected to a web replica for live updates", registry=None)


class Command(BaseCommand):
    help = "Run one web replica, which serves the pages, API, admin, websockets and registry over HTTP and TLS."

    def handle(self, *args: Any, **options: Any) -> None:
        # With the default of 5 ms, a request waits that long after each query while another thread uses the CPU.
        sys.setswitchinterval(0.0005)
        presence.join("web", settings.MOORAGE.port)
        REGISTRY.register(OPEN_PAGES)
        OPEN_PAGES.set_function(lambda: len(open_pages))
        Web(settings.MOORAGE).run()
