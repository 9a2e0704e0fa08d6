"""Calls GKE through google-cloud-container's REST transport. Its client class would look for gcloud's certificates."""

import base64
import time
from typing import Any
from urllib.parse import urlsplit

import jwt
from pydantic.alias_generators import to_pascal

from clusters.kube.connection import Connection
from console.core.outcomes import Retry
from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import ProviderError
from nodes.hosted.api import OPERATION_IN_PROGRESS, HostedApi, reason_for
from nodes.hosted.values import OWNER_TAG, DesiredCluster, ObservedCluster, Progress

from .credential import TOKEN_URI
from .settings import GKEConfig

ENDPOINT = "https://container.googleapis.com"
# With the second scope, a cluster knows the account by its e-mail address instead of a number.
SCOPES = "https://www.googleapis.com/auth/cloud-platform https://www.googleapis.com/auth/userinfo.email"
GONE = ("NOT_FOUND",)
ANOTHER_OPERATION = ("CLUSTER_ALREADY_HAS_OPERATION", "incompatible operation", "try again once it is done")


class Gke(HostedApi):
    provider = "Google"
    transport: Any

    def open(self) -> None:
        from google.auth.credentials import AnonymousCredentials
        from google.cloud.container_v1.services.cluster_manager import transports

        url = urlsplit(self.credential.endpoint or ENDPOINT)
        # Anonymous, so that the SDK looks for no identity. The session signs each request.
        self.transport = transports.ClusterManagerRestTransport(
            host=url.netloc + url.path, url_scheme=url.scheme, credentials=AnonymousCredentials()
        )
        self.use_session(self.transport._session)
        self.session._refresh_status_codes = ()

    def token_request(self) -> tuple[str, dict[str, str]]:
        key, now = self.credential.key, int(time.time())
        claims = {"iss": key["client_email"], "scope": SCOPES, "aud": TOKEN_URI, "iat": now, "exp": now + 3600}
        try:
            assertion = jwt.encode(claims, key["private_key"], "RS256", {"kid": str(key.get("private_key_id", ""))})
        except (jwt.PyJWTError, ValueError):
            raise ProviderError(api.CREDENTIAL_REFUSED, "", "the private key is damaged") from None
        form = {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}
        return self.credential.token_endpoint or TOKEN_URI, form

    def explain_sdk(self, error: Exception) -> ProviderError | None:
        from google.api_core.exceptions import GoogleAPICallError

        if not isinstance(error, GoogleAPICallError):
            return None
        response: Any = error.response
        try:
            body = response.json()["error"]
            code, message = str(body.get("status", "")), str(body["message"])
        except (ValueError, KeyError, TypeError, AttributeError):
            code, message = "", f"HTTP {response.status_code}"
        is_occupied = code in ("ALREADY_EXISTS", "ABORTED") or any(text in response.text for text in ANOTHER_OPERATION)
        reason = OPERATION_IN_PROGRESS if is_occupied else reason_for(response.status_code)
        if reason == api.FORBIDDEN and "quota" in message.lower():
            reason = api.QUOTA
        return ProviderError(reason, code, message, api.retry_after(response.headers.get("Retry-After")))

    async def observe(self, desired: DesiredCluster[GKEConfig]) -> ObservedCluster | None:
        cluster = await self.attempt(GONE, self._send, "get_cluster", name=path_of(desired))
        if cluster is None:
            return None
        state, pools = _state(cluster), {pool.name: pool for pool in cluster.node_pools}
        reported = " ".join(condition.message for condition in cluster.conditions) or cluster.status_message
        is_changing = any(
            _state(part) in ("PROVISIONING", "RECONCILING", "STOPPING") for part in (cluster, *pools.values())
        )
        return ObservedCluster(
            owner=cluster.resource_labels.get(OWNER_TAG, ""),
            version=cluster.current_master_version,
            pools=pools,
            pool_versions={name: pool.version for name, pool in pools.items()},
            cluster=cluster,
            is_creating=state == "PROVISIONING",
            is_busy=is_changing and state != "ERROR",
            is_broken=state == "ERROR",
            error=(reported or f"The cluster's state is {state}.") if state in ("ERROR", "DEGRADED") else "",
        )

    async def progress(self, handle: str) -> Progress:
        operation = await self.attempt(GONE, self._send, "get_operation", name=handle)
        if operation is None:
            return Progress("expired")
        if _state(operation) != "DONE":
            return Progress("running")
        error = operation.error.message or operation.status_message
        return Progress("failed", error) if error or operation.error.code else Progress("done")

    async def start(self, desired: DesiredCluster[GKEConfig], method: str, request: dict[str, Any]) -> str:
        operation = await self.call(self._send, method, **request)
        return f"{parent_of(desired)}/operations/{operation.name}"

    async def delete(self, desired: DesiredCluster[GKEConfig]) -> str:
        try:
            return await self.start(desired, "delete_cluster", {"name": path_of(desired)})
        except ProviderError as error:
            if error.code not in GONE:
                raise
        return ""

    async def admin_connection(self, desired: DesiredCluster[GKEConfig], observed: ObservedCluster) -> Connection:
        endpoint, ca = observed.cluster.endpoint, observed.cluster.master_auth.cluster_ca_certificate
        if not (endpoint and ca):
            raise Retry("NoEndpoint", "GKE gives no address for the cluster's API server.")
        await self.sign_in()
        # A cluster with only a DNS endpoint has a certificate from a public authority.
        ca = "" if endpoint.endswith(".gke.goog") else base64.b64decode(ca).decode()
        return Connection(server=f"https://{endpoint}", ca=ca, token=self.token)

    def _send(self, method: str, **fields: Any) -> Any:
        from google.cloud import container_v1

        request = getattr(container_v1, f"{to_pascal(method)}Request")(fields)
        return getattr(self.transport, method)(request, timeout=api.READ_SECONDS)


def parent_of(desired: DesiredCluster[GKEConfig]) -> str:
    return f"projects/{desired.config.project_id}/locations/{desired.config.zone}"


def path_of(desired: DesiredCluster[GKEConfig]) -> str:
    return f"{parent_of(desired)}/clusters/{desired.name}"


def _state(resource: Any) -> str:
    """Return the name of a status, or "" for one that is newer than the SDK and so arrives as a number."""
    return getattr(resource.status, "name", "")
