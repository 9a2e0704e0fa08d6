from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from clusters.edge.host import server
from console.environment import StartupError


class Command(BaseCommand):
    help = "Serve FabEdge's host API, for member clusters."

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            listening = settings.MOORAGE.edge.listen()
        except OSError as error:
            raise StartupError(f"{error.strerror} Choose another port with MOORAGE_EDGE_PORT.") from None
        server.run(listening)
