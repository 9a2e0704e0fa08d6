"""HTTP to a console. It uses the standard library, since importing httpx alone takes most of the time for a start."""

import hashlib
import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import urlencode

from console import VERSION

from .errors import Exit, Failure, Misuse, Untrusted
from .logins import Login, certificates_in, is_loopback

READ_SECONDS = 60
#: A large apply, or a plan that asks a slow cluster, takes minutes.
WRITE_SECONDS = 900
MAX_ATTEMPTS = 5
MAX_RETRY_SECONDS = 10
MAX_ERROR_BYTES = 4 * 1024 * 1024
MAX_CA_BYTES = 64 * 1024
EXITS = {401: Exit.NOT_ALLOWED, 403: Exit.NOT_ALLOWED, 404: Exit.NOT_FOUND, 429: Exit.UNREACHABLE}

Query = dict[str, Any]


class _AnyStatus(urllib.request.HTTPErrorProcessor):
    """Hands back every answer as it is. So no redirect is followed, which could take the token to another host."""

    def http_response(self, request: Any, response: Any) -> Any:
        return response

    https_response = http_response


class Connection:
    def __init__(self, login: Login) -> None:
        if not (login.token.isascii() and login.token.isprintable() and login.token and " " not in login.token):
            raise Misuse("The token is empty, or holds a space or another character that no token has.")
        self.server, self._token = login.server, login.token
        self._opener = _opener(login.server, _verifying(login.ca) if login.server.startswith("https:") else None)
        self.read_seconds: float = READ_SECONDS

    def get(self, route: str, query: Query | None = None) -> Any:
        return self.send("GET", route, query)

    def send(self, method: str, route: str, query: Query | None = None, body: bytes | Query | None = None) -> Any:
        """Returns the answer's JSON, its bytes if it is of another type, or None if it is empty."""
        with self._open(method, route, query, body) as response:
            content = response.read()
            is_json = response.headers.get_content_type() == "application/json"
            return (json.loads(content) if is_json else content) if content else None

    def stream(self, route: str, query: Query) -> Iterator[Any]:
        with self._open("GET", route, query, None) as response:
            yield from (json.loads(line) for line in response if line.strip())

    @contextmanager
    def _open(self, method: str, route: str, query: Query | None, body: bytes | Query | None) -> Iterator[HTTPResponse]:
        given = {name: "true" if value is True else value for name, value in (query or {}).items() if _is_set(value)}
        headers = {
            "Authorization": f"Bearer {self._token}",
            "User-Agent": f"moorage/{VERSION}",
            "Content-Type": "application/yaml" if isinstance(body, bytes) else "application/json",
        }
        url = f"{self.server}/api/v1/{route}" + (f"?{urlencode(given)}" if given else "")
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(url, data, headers, method=method)
        with _translating_errors(self.server, is_write=method != "GET" and "dryRun" not in given):
            for attempt in range(1, MAX_ATTEMPTS + 1):
                seconds = self.read_seconds if method == "GET" else WRITE_SECONDS
                with self._opener.open(request, timeout=seconds) as response:
                    if response.status < 300:
                        yield response
                        return
                    if response.status != 429 or attempt == MAX_ATTEMPTS:
                        raise _refusal(self.server, response)
                    pause = response.headers.get("Retry-After", "")
                time.sleep(min(int(pause) if pause.isdecimal() else 1, MAX_RETRY_SECONDS))


def offered_authority(server: str) -> tuple[str, str]:
    """Returns the certificate that a console says verifies it, and its SHA-256 fingerprint. Nothing vouches for it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with _translating_errors(server), _opener(server, context).open(f"{server}/ca.crt", timeout=READ_SECONDS) as answer:
        found = certificates_in(answer.read(MAX_CA_BYTES).decode("ascii", "replace")) if answer.status == 200 else []
        if not found:
            raise Untrusted(f"{server} offers no certificate at /ca.crt. Give its authority with --ca-file.")
        # Only the first is trusted, since the fingerprint covers no other.
        return found[0], hashlib.sha256(ssl.PEM_cert_to_DER_cert(found[0])).digest().hex(":").upper()


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and value != ""


def _verifying(ca: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not ca:
        context.load_default_certs()
        return context
    try:
        context.load_verify_locations(cadata=ca)
    except (ssl.SSLError, TypeError):
        raise Misuse("The certificate authority is no valid PEM certificate.") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # a console with a given chain offers its last certificate
    return context


def _opener(server: str, context: ssl.SSLContext | None) -> urllib.request.OpenerDirector:
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPSHandler(context=context) if context else urllib.request.HTTPHandler())
    opener.add_handler(_AnyStatus())
    if not is_loopback(server):  # a proxy would read the token of a plain request
        opener.add_handler(urllib.request.ProxyHandler())
    return opener


@contextmanager
def _translating_errors(server: str, *, is_write: bool = False) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException, ValueError) as error:
        is_unsent = isinstance(error, urllib.error.URLError)
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        if isinstance(cause, ssl.SSLCertVerificationError):
            raise Untrusted(
                f"Cannot verify the certificate of {server}: {cause.verify_message.rstrip('.')}. If the console has "
                "its own authority, give that to `login`, or in MOORAGE_CA."
            ) from None
        text = "its answer cannot be read" if isinstance(cause, ValueError) else getattr(cause, "strerror", "") or cause
        if isinstance(cause, ssl.SSLError) and cause.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            text = "that port does not speak TLS"
        doubt = " The request was sent, and may have taken effect." if is_write and not is_unsent else ""
        raise Failure(f"Cannot reach {server}: {text}.{doubt}", Exit.UNREACHABLE) from None


def _refusal(server: str, response: HTTPResponse) -> Failure:
    status = response.status
    if status < 400:
        message = f"{server} redirects to {response.headers.get('Location', '')[:200]}. Log in to that address instead."
        return Failure(message, Exit.UNREACHABLE, status)
    try:
        answer = json.loads(response.read(MAX_ERROR_BYTES))
        message = str(answer["detail"])
    except (ValueError, KeyError, TypeError):  # from a proxy, or from something that is no console
        return Failure(f"{server} answered {status}, and not as a console's API does.", Exit.UNREACHABLE, status)
    if status == 401:
        message = f"{server} refused the token. {message}"
    return Failure(message, Exit.UNREACHABLE if status >= 500 else EXITS.get(status, Exit.FAILED), status, answer)
