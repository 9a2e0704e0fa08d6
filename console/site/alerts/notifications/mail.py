"""Hands a message to an SMTP server."""

import asyncio
import smtplib
import socket
import ssl
from collections.abc import Sequence
from contextlib import suppress
from email.message import EmailMessage
from email.utils import format_datetime
from urllib.parse import urlsplit

from django.conf import settings

from console.core.net import addresses
from console.core.outcomes import Retry

from .message import Message
from .models import NotificationChannel

TIMEOUT_SECONDS = 10


class _Session(smtplib.SMTP):
    """Dials the checked addresses, and expects a certificate for the host's name."""

    def __init__(self, channel: NotificationChannel, checked: Sequence[str]) -> None:
        super().__init__(local_hostname=urlsplit(settings.MOORAGE.url).hostname, timeout=TIMEOUT_SECONDS)
        self.channel, self.checked, self._host = channel, checked, channel.smtp_host

    def hand_over(self, mail: EmailMessage) -> list[str]:
        """Returns the recipients that were refused, where others were not."""
        channel = self.channel
        try:
            code, greeting = self.connect(channel.smtp_host, channel.port)
            if code != 220:
                raise smtplib.SMTPConnectError(code, greeting)
            if channel.smtp_security == channel.Security.STARTTLS:
                self.starttls(context=ssl.create_default_context())
            if channel.smtp_user:
                self.login(channel.smtp_user, channel.smtp_password)
            refused = self.send_message(mail, channel.sender, channel.recipients)
            with suppress(OSError):  # it has the mail, and another try would double it
                self.quit()
            return list(refused)
        finally:
            self.close()

    def cut_off(self) -> None:
        """Ends the thread that waits on a slow server."""
        with suppress(OSError):
            if connection := self.sock:
                connection.shutdown(socket.SHUT_RDWR)

    def _get_socket(self, host: str, port: int, timeout: float) -> socket.socket:
        for address in self.checked:
            try:
                plain = socket.create_connection((address, port), timeout)
                break
            except OSError:
                if address == self.checked[-1]:
                    raise
        if self.channel.smtp_security == self.channel.Security.TLS:
            return ssl.create_default_context().wrap_socket(plain, server_hostname=host)
        return plain


async def send(channel: NotificationChannel, message: Message) -> list[str]:
    """A server's own words are never shown, since whatever listens at that address may have said them."""
    server = channel.destination
    session = _Session(channel, await addresses.resolve(channel.smtp_host, channel.port, trusted=channel.trusted))
    try:
        return await asyncio.to_thread(session.hand_over, _mail(channel, message))
    except smtplib.SMTPAuthenticationError:
        raise Retry("LoginRefused", f"{server} does not accept the user and the password.") from None
    except smtplib.SMTPRecipientsRefused:
        raise Retry("Rejected", f"{server} refused every recipient.") from None
    except smtplib.SMTPSenderRefused as error:
        raise Retry("Rejected", f"{server} answered {error.smtp_code} to the sender. It may want a login.") from None
    except smtplib.SMTPResponseException as error:
        said = f"answered {error.smtp_code}" if error.smtp_code > 0 else "does not answer as a mail server does"
        raise Retry("Rejected", f"{server} {said}.") from None
    except smtplib.SMTPNotSupportedError as error:
        raise Retry("Unsupported", f"{server}: {error}") from None
    finally:
        session.cut_off()


def _mail(channel: NotificationChannel, message: Message) -> EmailMessage:
    mail = EmailMessage()
    mail["From"] = f"Moorage <{channel.sender}>"
    mail["To"] = ", ".join(channel.recipients)
    mail["Subject"] = message.subject
    mail["Date"] = format_datetime(message.made_at)
    mail["Message-ID"] = f"<{message.id}@{channel.sender.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.as_text(), cte="quoted-printable")
    return mail
