"""Downloads a URL, up to a size limit. Each redirect is checked like the URL itself."""

import asyncio
import ssl
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import urlsplit

import httpx2 as httpx
from django.core.exceptions import ValidationError

from console.core.outcomes import Failed, Retry

from . import addresses, transport

MAX_REDIRECTS = 10
TIMEOUT = httpx.Timeout(30, connect=10)
MAX_SECONDS = 30 * 60
FAILED = "DownloadFailed"


class Unauthorized(Failed):
    """The server answered 401. `challenge` is its WWW-Authenticate header."""

    def __init__(self, message: str, challenge: str) -> None:
        super().__init__(FAILED, message)
        self.challenge = challenge


def validate_url(text: str) -> None:
    try:
        parts = urlsplit(text)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and httpx.URL(text)
    except (ValueError, httpx.InvalidURL):
        is_valid = False
    if not is_valid or any(character.isspace() for character in text):
        raise ValidationError("Enter a URL that starts with https:// or http://.")
    if parts.username or parts.password:
        raise ValidationError("A URL is shown to others, so it cannot hold a user name or a password.")


def is_within(host: str, domains: Sequence[str]) -> bool:
    """A domain matches only itself, and `*.example.org` matches every name below example.org."""
    return any(host.endswith(domain[1:]) if domain.startswith("*.") else host == domain for domain in domains)


async def download(
    url: str,
    sink: Callable[[bytes], object],
    *,
    max_bytes: int,
    trusted: bool,
    domains: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    authorities: str = "",
) -> None:
    """Passes each chunk to `sink`. Raises Retry if another attempt may succeed, and otherwise Failed.

    `headers` are not sent on after a redirect to another host. `authorities` are extra CA certificates, in PEM.
    """
    first = target = httpx.URL(url)
    if authorities:
        tls = ssl.create_default_context()
        tls.load_verify_locations(cadata=authorities)
    else:
        tls = httpx.create_ssl_context(trust_env=False)
    try:
        async with asyncio.timeout(MAX_SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                if target.scheme not in ("http", "https") or (domains and not is_within(target.host, domains)):
                    allowed = ", ".join(domains) or "http and https"
                    raise Failed("DomainRefused", f"The download leads to {_redact(target)}, outside {allowed}.")
                request_headers = {"Accept-Encoding": "identity"}
                if headers and target.netloc == first.netloc:
                    request_headers.update(headers)
                async with (
                    transport.download_client(target, trusted=trusted, tls=tls, timeout=TIMEOUT) as client,
                    client.stream("GET", target, headers=request_headers) as response,
                ):
                    if not response.has_redirect_location:
                        return await _read_body(target, response, sink, max_bytes)
                    location = response.headers["Location"]
                if target.scheme == "https" and target.join(location).scheme == "http":
                    raise Failed(FAILED, f"{_redact(target)} redirects from HTTPS to plain HTTP.")
                target = target.join(location)
    except addresses.AddressRefused as refusal:
        raise Failed("AddressRefused", str(refusal)) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise Retry(FAILED, f"Cannot fetch {_redact(target)}: {addresses.describe_error(error)}.") from error
    raise Failed(FAILED, f"{url} redirects more than {MAX_REDIRECTS} times.")


async def _read_body(url: httpx.URL, response: httpx.Response, sink: Callable[[bytes], object], max_bytes: int) -> None:
    if not response.is_success:
        message = f"{_redact(url)} answered {response.status_code} {response.reason_phrase[:60]}."
        if response.status_code == 401:
            raise Unauthorized(message, response.headers.get("WWW-Authenticate", ""))
        if response.is_server_error or response.status_code == 429:
            raise Retry(FAILED, message)
        raise Failed(FAILED, message)
    too_large = Failed("TooLarge", f"{_redact(url)} is larger than the limit of {max_bytes / 2**20:g} MiB.")
    if int(response.headers.get("Content-Length", 0)) > max_bytes:
        raise too_large
    async for chunk in response.aiter_raw():
        if response.num_bytes_downloaded > max_bytes:
            raise too_large
        sink(chunk)


def _redact(url: httpx.URL) -> str:
    """Drops the query and the login, since a redirect's query often holds a signature."""
    return str(url.copy_with(query=None, fragment=None, userinfo=b""))[:300]
