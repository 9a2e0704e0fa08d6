from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from console.site.web import Web


class Command(BaseCommand):
    help = "Serve pages, API, admin, websockets and the registry, over HTTP and TLS."

    def handle(self, *args: Any, **options: Any) -> None:
        Web(settings.MOORAGE).run()
