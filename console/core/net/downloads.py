"""Fetches a URL. Every hop passes the address check, and nothing larger than the stated limit is read."""

import asyncio
import ssl
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from urllib.parse import urlsplit

import httpx2 as httpx
from django.core.exceptions import ValidationError

from console.core.outcomes import Failed, Retry

from . import addresses

MAX_REDIRECTS = 10
TIMEOUT = httpx.Timeout(30, connect=10)
MAX_SECONDS = 30 * 60
FAILED = "DownloadFailed"


class Unauthorized(Failed):
    def __init__(self, message: str, challenge: str) -> None:
        super().__init__(FAILED, message)
        self.challenge = challenge


def validate_url(text: str) -> None:
    try:
        parts = urlsplit(text)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and httpx.URL(text)
    except (ValueError, httpx.InvalidURL):
        is_sound = False
    if not is_sound or any(character.isspace() for character in text):
        raise ValidationError("Enter a URL that starts with https:// or http://.")
    if parts.username or parts.password:
        raise ValidationError("A URL is shown to others, so it cannot hold a user name or a password.")


def is_within(host: str, domains: Sequence[str]) -> bool:
    """A domain stands for itself, and `*.example.org` for every name below it."""
    return any(host.endswith(domain[1:]) if domain.startswith("*.") else host == domain for domain in domains)


async def download(
    url: str,
    sink: Callable[[bytes], object],
    *,
    most_bytes: int,
    trusted: bool,
    domains: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
    authorities: str = "",
) -> None:
    """Hands each chunk to `sink`. Raises Retry where trying again may help, and otherwise Failed.

    `headers` follow no redirect to another host. `authorities`, in PEM, are trusted beside the system's.
    """
    first = target = httpx.URL(url)
    verify = ssl.create_default_context() if authorities else None
    if verify:
        verify.load_verify_locations(cadata=authorities)
    try:
        async with asyncio.timeout(MAX_SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                if target.scheme not in ("http", "https") or (domains and not is_within(target.host, domains)):
                    allowed = ", ".join(domains) or "http and https"
                    raise Failed("DomainRefused", f"The download leads to {_shown(target)}, outside {allowed}.")
                sent = headers if headers and target.netloc == first.netloc else {}
                if not (location := await _fetch(target, sink, most_bytes, trusted, sent, verify)):
                    return
                if target.scheme == "https" and target.join(location).scheme == "http":
                    raise Failed(FAILED, f"{_shown(target)} redirects from HTTPS to plain HTTP.")
                target = target.join(location)
    except addresses.AddressRefused as refusal:
        raise Failed("AddressRefused", str(refusal)) from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise Retry(FAILED, f"Cannot fetch {_shown(target)}: {addresses.describe_error(error)}.") from error
    raise Failed(FAILED, f"{url} redirects more than {MAX_REDIRECTS} times.")


async def _fetch(
    url: httpx.URL,
    sink: Callable[[bytes], object],
    most_bytes: int,
    trusted: bool,
    headers: Mapping[str, str],
    verify: ssl.SSLContext | None,
) -> str:
    """Where it redirects to, if it does."""
    # A proxy dials where Moorage cannot check, so it serves only addresses that a superuser supplied.
    is_proxied = trusted and not urllib.request.proxy_bypass(url.host)
    proxy = urllib.request.getproxies().get(url.scheme) if is_proxied else None
    port = url.port or (443 if url.scheme == "https" else 80)
    hosts = [url.host] if proxy else await addresses.resolve(url.host, port, trusted=trusted)
    headers = {**headers, "Host": url.netloc.decode(), "Accept-Encoding": "identity"}
    async with httpx.AsyncClient(proxy=proxy, trust_env=False, timeout=TIMEOUT, verify=verify or True) as client:
        for host in hosts:
            try:
                async with client.stream(
                    "GET", url.copy_with(host=host), headers=headers, extensions={"sni_hostname": url.host}
                ) as answer:
                    return await _read(url, answer, sink, most_bytes)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                if host == hosts[-1]:
                    raise
    raise AssertionError("A name that resolves has an address.")


async def _read(url: httpx.URL, answer: httpx.Response, sink: Callable[[bytes], object], most_bytes: int) -> str:
    if answer.has_redirect_location:
        return answer.headers["Location"]
    if not answer.is_success:
        refusal = f"{_shown(url)} answered {answer.status_code} {answer.reason_phrase[:60]}."
        if answer.status_code == 401:
            raise Unauthorized(refusal, answer.headers.get("WWW-Authenticate", ""))
        raise (Retry if answer.is_server_error or answer.status_code == 429 else Failed)(FAILED, refusal)
    too_large = Failed("TooLarge", f"{_shown(url)} is larger than the limit of {most_bytes / 2**20:g} MiB.")
    if int(answer.headers.get("Content-Length", 0)) > most_bytes:
        raise too_large
    async for chunk in answer.aiter_raw():
        if answer.num_bytes_downloaded > most_bytes:
            raise too_large
        sink(chunk)
    return ""


def _shown(url: httpx.URL) -> str:
    """Without the query, which in a redirect often holds a signature."""
    return str(url.copy_with(query=None, fragment=None, userinfo=b""))[:300]
