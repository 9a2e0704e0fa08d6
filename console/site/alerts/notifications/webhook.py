"""Posts a message to a webhook. The response's body is never read, and a redirect is never followed."""

import json
import ssl
import time

import httpx2 as httpx

from console.core.net.transport import Connector, Transport
from console.core.outcomes import Retry

from . import signing
from .message import Message
from .models import NotificationChannel

TIMEOUT = httpx.Timeout(10, connect=4)


async def post(channel: NotificationChannel, message: Message) -> None:
    url = httpx.URL(channel.webhook_url)
    body = json.dumps(message.as_slack() if channel.type == channel.Type.SLACK else message.as_json()).encode()
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Moorage",
        **signing.headers(channel.signing_secret, str(message.id), int(time.time()), body),
    }
    request = httpx.Request("POST", url, headers=headers, content=body, extensions={"timeout": TIMEOUT.as_dict()})
    tls = ssl.create_default_context() if url.scheme == "https" else None
    # A client would log the URL, which is a secret, so the request goes straight to the transport.
    async with Transport(Connector(trusted=channel.trusted), tls) as transport:
        response = await transport.handle_async_request(request)
    answered = f"{channel.destination} answered {response.status_code}"
    if response.is_redirect:
        raise Retry("Redirected", f"{answered}. Moorage follows no redirect: give the final URL.")
    if not response.is_success:
        raise Retry("Rejected", f"{answered} {httpx.codes.get_reason_phrase(response.status_code)}".strip() + ".")
