"""Sends a message through an SMTP server."""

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
    """Connects only to the checked addresses, and verifies the certificate against the host's name."""

    def __init__(self, channel: NotificationChannel, checked: Sequence[str]) -> None:
        super().__init__(local_hostname=urlsplit(settings.MOORAGE.url).hostname, timeout=TIMEOUT_SECONDS)
        self.channel, self.checked = channel, checked
        self._host = channel.smtp_host  # smtplib's name for STARTTLS

    def deliver(self, mail: EmailMessage) -> list[str]:
        """Returns the recipients that were refused, if others were accepted."""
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
            with suppress(OSError):  # the server has the mail, and a retry would duplicate it
                self.quit()
            return list(refused)
        finally:
            self.close()

    def abort(self) -> None:
        """Shuts the socket down, which frees the thread if it is waiting on a slow server."""
        with suppress(OSError):
            connection = self.sock  # the other thread may clear it
            if connection:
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
    """Returns the refused recipients. No error quotes the server, since any service may listen at that address."""
    server = channel.destination
    session = _Session(channel, await addresses.resolve(channel.smtp_host, channel.port, trusted=channel.trusted))
    try:
        return await asyncio.to_thread(session.deliver, _build_mail(channel, message))
    except smtplib.SMTPAuthenticationError:
        raise Retry("LoginRefused", f"{server} does not accept the user and the password.") from None
    except smtplib.SMTPRecipientsRefused:
        raise Retry("Rejected", f"{server} refused every recipient.") from None
    except smtplib.SMTPSenderRefused as error:
        raise Retry("Rejected", f"{server} answered {error.smtp_code} to the sender. It may want a login.") from None
    except smtplib.SMTPResponseException as error:
        problem = f"answered {error.smtp_code}" if error.smtp_code > 0 else "does not answer as a mail server does"
        raise Retry("Rejected", f"{server} {problem}.") from None
    except smtplib.SMTPNotSupportedError as error:
        raise Retry("Unsupported", f"{server}: {error}") from None
    finally:
        session.abort()


def _build_mail(channel: NotificationChannel, message: Message) -> EmailMessage:
    mail = EmailMessage()
    mail["From"] = f"Moorage <{channel.sender}>"
    mail["To"] = ", ".join(channel.recipients)
    mail["Subject"] = message.subject
    mail["Date"] = format_datetime(message.created_at)
    mail["Message-ID"] = f"<{message.id}@{channel.sender.rpartition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.as_text(), cte="quoted-printable")
    return mail
