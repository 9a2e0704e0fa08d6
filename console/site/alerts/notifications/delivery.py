"""Makes one attempt to send a message. The result becomes the channel's condition Delivered."""

import asyncio
import ssl
import uuid

import httpx2 as httpx
from asgiref.sync import async_to_sync
from django.utils import timezone

from console.core.models import Event, User
from console.core.net import addresses
from console.core.outcomes import Retry
from console.core.resource import status, writes
from console.core.resource.queue import wake
from console.core.values.conditions import Condition

from . import mail, webhook
from .message import Message
from .models import DELIVERED, NotificationChannel

TIMEOUT_SECONDS = 20


async def attempt(channel: NotificationChannel, message: Message) -> Condition:
    refused: list[str] = []
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            if channel.is_mail:
                refused = await mail.send(channel, message)
            else:
                await webhook.post(channel, message)
    except Retry as retry:
        return Condition(DELIVERED, False, retry.reason, retry.message)
    except (httpx.HTTPError, OSError) as error:
        return Condition(DELIVERED, False, *_explain(error, channel.destination))
    summary = f"{channel.destination} accepted the last message."
    if refused:
        summary += f" It refused {', '.join(refused)}."
    return Condition(DELIVERED, True, DELIVERED, summary)


def send_test(actor: User, channel: NotificationChannel) -> NotificationChannel:
    writes.require_change(actor, channel)
    result = async_to_sync(attempt)(channel, Message(uuid.uuid4(), channel.name, timezone.now()))
    with writes.editing(actor, channel) as current:
        Event.record(current, "Tested", f"Sent a test. {result.message}", actor=actor, warning=not result.status)
        if not current.differs(channel, "generation"):
            status.write(current, result)
        if result.status:
            wake(current)  # send the waiting notices now, without waiting out the back-off
    return current


def _explain(error: Exception, destination: str) -> tuple[str, str]:
    if isinstance(error, addresses.AddressRefused):
        return "AddressRefused", str(error)
    for cause in addresses.causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            return "UntrustedCertificate", f"The certificate of {destination} is not trusted: {cause.verify_message}."
    if isinstance(error, httpx.ProtocolError):  # the error's text would quote the response
        return "Rejected", f"{destination} did not send a valid HTTP response."
    detail = (
        "it did not answer in time" if isinstance(error, httpx.TimeoutException) else addresses.describe_error(error)
    )
    return "Unreachable", f"Cannot reach {destination}: {detail}."
