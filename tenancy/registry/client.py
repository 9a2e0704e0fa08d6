"""The client for Moorage's own calls to the image registry."""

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
from console.core.net.transport import BlockingTransport
from console.core.outcomes import Failed, Retry
from console.environment import StartupError, command_name
from tenancy.values import registry_protocol

from . import tokens
from .callers import ALL_ACTIONS

TIMEOUT = httpx.Timeout(20, connect=3)


class Unreachable(Retry):
    def __init__(self, message: str) -> None:
        super().__init__("RegistryUnreachable", message)


class Client:
    """A context manager. Every failure is raised as Retry, with a message for the user."""

    def __init__(self, target: registry.Registry) -> None:
        self.registry, self.signer = target, console_keys.signer()
        self.setup_remedy = f"An operator must give it the settings that `{command_name()} registry` prints."
        if target.is_private:
            transport = BlockingTransport(trusted=True, uds=str(registry.socket_path(settings.MOORAGE)))
        else:
            transport = BlockingTransport(_tls_context(check_hostname=True), trusted=True)
        url = "http://registry" if target.is_private else target.url
        self.http = transport.client(base_url=url, timeout=TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def require_working(self, repository: str) -> None:
        """Checks that the registry refuses anonymous calls, accepts Moorage's tokens and can be reached by users."""
        route = f"/v2/{repository}/tags/list"
        if self._send("GET", "/v2/").is_success or self._send("GET", route).is_success:
            raise Retry("RegistryOpen", f"The registry {self.registry.name} lets anyone in. {self.setup_remedy}")
        self._call("GET", "/v2/", repository, allow_404=False)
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
        """Returns the chart's archive, or None if there is no such chart."""
        response = self._call("GET", f"/v2/{repository}/manifests/{version.replace('+', '_')}", repository)
        layers = oci.Manifest.model_validate(self._json(response)).layers if response.is_success else []
        layer = next((layer for layer in layers if layer.media_type == charts.CONTENT), None)
        if not layer:
            return None
        body = bytearray()
        route = f"/v2/{repository}/blobs/{layer.digest}"
        try:  # a registry may redirect to its storage, and httpx does not send the token there
            with self.http.stream("GET", route, headers=self._authorization(repository), follow_redirects=True) as blob:
                for chunk in blob.raise_for_status().iter_bytes():
                    body += chunk
                    if len(body) > charts.MAX_BYTES:
                        raise Failed("TooLarge", f"The chart is over {charts.MAX_BYTES >> 20} MiB.")
        except (httpx.HTTPError, OSError) as error:
            raise Unreachable(f"The registry did not give the chart: {type(error).__name__}.") from None
        return bytes(body)

    def remove(self, repository: str, reference: str) -> None:
        """Deletes a manifest after all that it refers to, so that a retry can still find what is left."""
        response = self._call("GET", f"/v2/{repository}/manifests/{reference}", repository)
        if response.status_code == 404:
            return
        manifest = self._json(response)
        for child in manifest.get("manifests") or ():
            self.remove(repository, child["digest"])
        for blob in filter(None, (manifest.get("config"), *(manifest.get("layers") or ()))):
            self._call("DELETE", f"/v2/{repository}/blobs/{blob['digest']}", repository)
        self._call("DELETE", f"/v2/{repository}/manifests/{response.headers['Docker-Content-Digest']}", repository)

    def _pages(self, route: str, key: str, repository: str) -> Iterator[str]:
        while route:
            response = self._call("GET", route, repository, allow_404=bool(repository))
            if response.is_success:
                yield from self._json(response).get(key) or ()
            link = response.links.get("next")
            # Only the link's path is used, so that the token goes to no other host.
            route = httpx.URL(link["url"]).raw_path.decode() if link else ""

    def _authorization(self, repository: str) -> dict[str, str]:
        claims = tokens.Claims("moorage", {repository: ALL_ACTIONS} if repository else {})
        return {"Authorization": f"Bearer {tokens.sign(self.signer, self.registry, claims, catalog=not repository)}"}

    def _call(self, method: str, route: str, repository: str, allow_404: bool = True) -> httpx.Response:
        response = self._send(method, route, **self._authorization(repository), Accept=oci.MANIFEST_TYPES)
        name, status = self.registry.name, response.status_code
        if response.is_success or (status == 404 and allow_404):
            return response
        if status in (401, 403):
            raise Retry("TokensRefused", f"The registry {name} refuses Moorage's tokens. {self.setup_remedy}")
        if status == 405:
            raise Retry("DeletionDisabled", f"The registry {name} does not allow deletion. {self.setup_remedy}")
        raise Retry("RegistryError", f"The registry {name} answered {status} to {method} {route}. Check its log.")

    def _send(self, method: str, route: str, **headers: str) -> httpx.Response:
        try:
            return self.http.request(method, route, headers=headers)
        except (httpx.RequestError, OSError) as error:
            remedy = (
                f"`{command_name()} up` runs it, and it logs to registry.log in MOORAGE_HOME."
                if self.registry.is_private
                else "An operator can check MOORAGE_REGISTRY_URL and MOORAGE_REGISTRY_CA."
            )
            raise Unreachable(
                f"Cannot reach the registry {self.registry.name}: {describe_error(error)}. {remedy}"
            ) from None

    def _json(self, response: httpx.Response) -> dict[str, Any]:
        try:
            return dict(response.json())
        except (TypeError, ValueError):
            raise Retry("RegistryError", f"{self.registry.name} does not answer as a registry does.") from None


def _require_gateway() -> None:
    """Another program may hold the TLS port, and then nobody but Moorage could use the registry."""
    if url := settings.MOORAGE.own_tls_url:
        try:
            with BlockingTransport(_tls_context(check_hostname=False), trusted=True).client(timeout=5) as client:
                client.get(f"{url}/v2/")
        except (httpx.RequestError, OSError) as error:
            remedy = "An operator can check MOORAGE_TLS_PORT and the certificate, and start Moorage again."
            raise Unreachable(f"Moorage does not serve TLS at {url}: {describe_error(error)}. {remedy}") from None


def _tls_context(*, check_hostname: bool) -> ssl.SSLContext:
    try:
        return _cached_tls_context(
            "".join([console_keys.trust_anchor(), *console_keys.registry_anchors()]), check_hostname
        )
    except StartupError as error:
        raise Retry("CertificateUnreadable", str(error)) from None


@cache
def _cached_tls_context(authorities: str, check_hostname: bool) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=authorities)
    context.check_hostname = check_hostname
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN  # as on the nodes, the top of a chain need not be a root
    return context
