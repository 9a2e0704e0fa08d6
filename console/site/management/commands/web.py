import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand
from prometheus_client import Gauge

from console.core.live.consumer import open_pages
from console.core.ops.replicas import presence
from console.site.server.web import Web


class Command(BaseCommand):
    help = "Serve pages, API, admin, websockets and the registry, over HTTP and TLS."

    def handle(self, *args: Any, **options: Any) -> None:
        # At the usual 5 ms, a request waits that long after each query for any thread that only computes.
        sys.setswitchinterval(0.0005)
        presence.join("web", settings.MOORAGE.port)
        Gauge("moorage_open_pages", "Pages that listen for changes").set_function(lambda: len(open_pages))
        Web(settings.MOORAGE).run()
