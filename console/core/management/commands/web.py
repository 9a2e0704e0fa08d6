from typing import Any

import uvicorn
from django.conf import settings
from django.core.management.base import BaseCommand


class Command(BaseCommand):
    help = "Serve pages, API, admin and websockets."

    def handle(self, *args: Any, **options: Any) -> None:
        uvicorn.run(
            "console.asgi:application",
            host=settings.MOORAGE.bind,
            port=settings.MOORAGE.port,
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            ws_max_size=4096,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=2,
        )
