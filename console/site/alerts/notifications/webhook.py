"""Posts a message. The answer's body is never read, and a redirect is never followed."""

import json
import ssl
import time
from collections.abc import Sequence

import httpx2 as httpx

from console.core.net import addresses
from console.core.outcomes import Retry

from . import signing
from .message import Message
from .models import NotificationChannel

TIMEOUT = httpx.Timeout(10, connect=4)


async def post(channel: NotificationChannel, message: Message) -> None:
    url = httpx.URL(channel.webhook_url)
    body = json.dumps(message.as_slack() if channel.type == channel.Type.SLACK else message.as_json()).encode()
    headers = {
        "Host": url.netloc.decode(),
        "Content-Type": "application/json",
        "User-Agent": "Moorage",
        **signing.headers(channel.signing_secret, str(message.id), int(time.time()), body),
    }
    port = url.port or (443 if url.scheme == "https" else 80)
    checked = await addresses.resolve(url.raw_host.decode(), port, trusted=channel.trusted)
    code = await _status_from(checked, url, headers, body)
    if 300 <= code < 400:
        raise Retry(
            "Redirected", f"{channel.destination} answered {code}. Moorage follows no redirect: give the final URL."
        )
    if not 200 <= code < 300:
        raise Retry(
            "Rejected", f"{channel.destination} answered {code} {httpx.codes.get_reason_phrase(code)}".strip() + "."
        )


async def _status_from(checked: Sequence[str], url: httpx.URL, headers: dict[str, str], body: bytes) -> int:
    """Through a bare transport, since a client would log the URL, which is a secret."""
    extensions = {"timeout": TIMEOUT.as_dict(), "sni_hostname": url.raw_host.decode()}
    request = httpx.Request(
        "POST", url.copy_with(host=checked[0]), headers=headers, content=body, extensions=extensions
    )
    try:
        async with httpx.AsyncHTTPTransport(verify=url.scheme == "https" and ssl.create_default_context()) as transport:
            return (await transport.handle_async_request(request)).status_code
    except (httpx.ConnectError, httpx.ConnectTimeout):
        if len(checked) == 1:
            raise
    return await _status_from(checked[1:], url, headers, body)
