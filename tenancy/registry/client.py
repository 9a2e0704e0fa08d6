"""Moorage's own calls to the registry."""

import ssl
from collections.abc import Iterator
from functools import cache
from typing import Any, Self

import httpx2 as httpx
from django.conf import settings

from clusters import registry
from clusters.helm import charts
from clusters.pki import console_keys
from console.core.net import oci
from console.core.net.addresses import describe_error
from console.core.outcomes import Failed, Retry
from console.environment import StartupError, command_name
from tenancy.values import registry_protocol

from . import tokens
from .callers import EVERYTHING

TIMEOUT = httpx.Timeout(20, connect=3)
MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class Unreachable(Retry):
    def __init__(self, message: str) -> None:
        super().__init__("RegistryUnreachable", message)


class Client:
    """A context manager. Whatever goes wrong is raised as Retry, in words for the user."""

    def __init__(self, found: registry.Registry) -> None:
        self.registry, self.signer = found, console_keys.signer()
        self.setup_remedy = f"An operator must give it the settings that `{command_name()} registry` prints."
        if found.is_private:
            transport = httpx.HTTPTransport(uds=str(registry.socket_path(settings.MOORAGE)), verify=False)
        else:
            transport = httpx.HTTPTransport(verify=_verifier(checks_name=True))
        url = "http://registry" if found.is_private else found.url
        self.http = httpx.Client(base_url=url, transport=transport, timeout=TIMEOUT, trust_env=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def require_working(self, repository: str) -> None:
        route = f"/v2/{repository}/tags/list"
        if self._send("GET", "/v2/").is_success or self._send("GET", route).is_success:
            raise Retry("RegistryOpen", f"The registry {self.registry.name} lets anyone in. {self.setup_remedy}")
        self._call("GET", "/v2/", repository, may_lack=False)
        self._call("GET", route, repository)
        if self.registry.is_private:
            _require_gateway()

    def repositories(self, prefix: str) -> list[str]:
        names = self._pages("/v2/_catalog?n=1000", "repositories", "")
        return sorted(
            name for name in names if f"{name}/".startswith(f"{prefix}/") and registry_protocol.is_repository(name)
        )

    def tags(self, repository: str) -> list[str]:
        return list(self._pages(f"/v2/{repository}/tags/list", "tags", repository))

    def chart(self, repository: str, version: str) -> bytes | None:
        """Its archive, if there is such a chart."""
        answer = self._call("GET", f"/v2/{repository}/manifests/{version.replace('+', '_')}", repository)
        layers = oci.Manifest.model_validate(self._read(answer)).layers if answer.is_success else []
        if not (layer := next((each for each in layers if each.media_type == charts.CONTENT), None)):
            return None
        body, route = bytearray(), f"/v2/{repository}/blobs/{layer.digest}"
        try:  # a registry may send its callers on to its storage, and httpx then leaves the token behind
            with self.http.stream("GET", route, headers=self._signed(repository), follow_redirects=True) as blob:
                for chunk in blob.raise_for_status().iter_bytes():
                    body += chunk
                    if len(body) > charts.MAX_BYTES:
                        raise Failed("TooLarge", f"The chart is over {charts.MAX_BYTES >> 20} MiB.")
        except httpx.HTTPError as error:
            raise Unreachable(f"The registry did not give the chart: {type(error).__name__}.") from None
        return bytes(body)

    def remove(self, repository: str, reference: str) -> None:
        """A manifest goes after all that it names, so that a second try finds what the first left."""
        answer = self._call("GET", f"/v2/{repository}/manifests/{reference}", repository)
        if answer.status_code == 404:
            return
        manifest = self._read(answer)
        for part in manifest.get("manifests") or ():
            self.remove(repository, part["digest"])
        for blob in filter(None, (manifest.get("config"), *(manifest.get("layers") or ()))):
            self._call("DELETE", f"/v2/{repository}/blobs/{blob['digest']}", repository)
        self._call("DELETE", f"/v2/{repository}/manifests/{answer.headers['Docker-Content-Digest']}", repository)

    def _pages(self, route: str, key: str, repository: str) -> Iterator[str]:
        while route:
            answer = self._call("GET", route, repository, may_lack=bool(repository))
            yield from (answer.is_success and self._read(answer).get(key)) or ()
            # Only its path, so that the token goes to no other host.
            route = httpx.URL(link["url"]).raw_path.decode() if (link := answer.links.get("next")) else ""

    def _signed(self, repository: str) -> dict[str, str]:
        claims = tokens.Claims("moorage", {repository: EVERYTHING} if repository else {})
        return {"Authorization": f"Bearer {tokens.sign(self.signer, self.registry, claims, catalog=not repository)}"}

    def _call(self, method: str, route: str, repository: str, may_lack: bool = True) -> httpx.Response:
        answer = self._send(method, route, **self._signed(repository), Accept=", ".join(MANIFESTS))
        name, status = self.registry.name, answer.status_code
        if answer.is_success or (status == 404 and may_lack):
            return answer
        if status in (401, 403):
            raise Retry("TokensRefused", f"The registry {name} refuses Moorage's tokens. {self.setup_remedy}")
        if status == 405:
            raise Retry("DeletionDisabled", f"The registry {name} does not allow deletion. {self.setup_remedy}")
        raise Retry("RegistryError", f"The registry {name} answered {status} to {method} {route}. Check its log.")

    def _send(self, method: str, route: str, **headers: str) -> httpx.Response:
        try:
            return self.http.request(method, route, headers=headers)
        except httpx.RequestError as error:
            remedy = (
                f"`{command_name()} up` runs it, and it logs to registry.log in MOORAGE_HOME."
                if self.registry.is_private
                else "An operator can check MOORAGE_REGISTRY_URL and MOORAGE_REGISTRY_CA."
            )
            raise Unreachable(
                f"Cannot reach the registry {self.registry.name}: {describe_error(error)}. {remedy}"
            ) from None

    def _read(self, answer: httpx.Response) -> dict[str, Any]:
        try:
            return dict(answer.json())
        except (TypeError, ValueError):
            raise Retry("RegistryError", f"{self.registry.name} does not answer as a registry does.") from None


def _require_gateway() -> None:
    """Its port may be another program's, and then nobody but Moorage could use the registry."""
    if url := settings.MOORAGE.own_tls_url:
        try:
            httpx.get(f"{url}/v2/", verify=_verifier(checks_name=False), timeout=5, trust_env=False)
        except httpx.RequestError as error:
            remedy = "An operator can check MOORAGE_TLS_PORT and the certificate, and start Moorage again."
            raise Unreachable(f"Moorage does not serve TLS at {url}: {describe_error(error)}. {remedy}") from None


def _verifier(*, checks_name: bool) -> ssl.SSLContext:
    try:
        return _context("".join([console_keys.anchor(), *console_keys.registry_anchors()]), checks_name)
    except StartupError as error:
        raise Retry("CertificateUnreadable", str(error)) from None


@cache
def _context(authorities: str, checks_name: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=authorities)
    context.check_hostname = checks_name
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # as on the nodes, the top of a chain need not be a root
    return context
