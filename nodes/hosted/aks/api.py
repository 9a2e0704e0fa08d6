"""azure-mgmt-containerservice's client. Its pollers live in a thread, so operations are polled by their URLs."""

import re
from typing import Any
from urllib.parse import urlsplit

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from console.core.outcomes import Failed
from console.core.values.problems import Invalid
from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import ProviderError
from nodes.hosted.api import OCCUPIED, HostedApi, reason_for
from nodes.hosted.values import OWNER_TAG, Progress, Seen, Wanted

from .settings import AKSConfig

ENDPOINT, SIGN_IN = "https://management.azure.com", "https://login.microsoftonline.com"
NO_GROUP = "ResourceGroupNotFound"
# Not SubscriptionNotFound, which is also a 404, and says nothing of the cluster.
GONE = ("ResourceNotFound", "NotFound", NO_GROUP)
CONFLICTS = ("AnotherOperationInProgress", "EtagMismatch")
AT_REST = ("Succeeded", "Failed", "Canceled")
GROUPS_API_VERSION = "2021-04-01"


class Aks(HostedApi):
    provider = "Azure"

    def open(self) -> None:
        import requests
        from azure.mgmt import containerservice  # noqa: F401  (here, where a missing SDK is explained)

        self.use_session(requests.Session())
        self.endpoint = self.credential.endpoint or ENDPOINT

    def client(self, subscription: str = "") -> Any:
        from azure.core import AzureClouds
        from azure.core.pipeline import policies, transport
        from azure.mgmt.containerservice import ContainerServiceClient

        timeouts: Any = {"connection_timeout": api.CONNECT_SECONDS, "read_timeout": api.READ_SECONDS}
        # Without the default policies, which sign in, follow redirects and sleep between retries.
        unused: Any = object()
        return ContainerServiceClient(
            unused,
            subscription,
            self.endpoint,
            cloud_setting=AzureClouds.AZURE_PUBLIC_CLOUD,
            policies=[policies.HeadersPolicy({"User-Agent": "moorage"}), policies.ContentDecodePolicy()],
            transport=transport.RequestsTransport(session=self.session, session_owner=False, **timeouts),
        )

    def token_request(self) -> tuple[str, dict[str, str]]:
        credential = self.credential
        return f"{credential.token_endpoint or SIGN_IN}/{credential.tenant_id}/oauth2/v2.0/token", {
            "grant_type": "client_credentials",
            "client_id": credential.client_id,
            "client_secret": credential.client_secret,
            "scope": f"{self.endpoint}/.default",
        }

    def explain_sdk(self, error: Exception) -> ProviderError | None:
        from azure.core.exceptions import AzureError

        if not isinstance(error, AzureError):
            return None
        if (answer := getattr(error, "response", None)) is None:
            return api.unreachable(error.inner_exception or error)
        try:
            body = answer.json()
            code, words = _error_in(body.get("error", body))
        except (ValueError, AttributeError):
            code, words = "", ""
        status = answer.status_code
        # OperationNotAllowed is also the code for a full quota and a stopped cluster, which no waiting cures.
        is_quota = "quota" in (code + words * (status == 409)).lower()
        reason = api.QUOTA if is_quota and status != 429 else reason_for(status)
        if status == 412 or code in CONFLICTS or (status == 409 and re.search("in.progress", words)):
            reason = OCCUPIED
        return ProviderError(
            reason, code, words or f"HTTP {status}", api.retry_after(answer.headers.get("Retry-After"))
        )

    async def look(self, wanted: Wanted[AKSConfig]) -> Seen | None:
        client, place = self.client(wanted.config.subscription_id), (wanted.config.resource_group, wanted.name)
        if (cluster := await self.attempt(GONE, client.managed_clusters.get, *place)) is None:
            return None
        pools = {pool.name: pool for pool in cluster.agent_pool_profiles or []}
        parts = {"The cluster": cluster, **{f"The pool {name}": pool for name, pool in pools.items()}}
        states = {title: part.provisioning_state for title, part in parts.items()}
        troubles = [f"{title} is in the state {state}." for title, state in states.items() if state in AT_REST[1:]]
        troubles += ["The cluster is stopped."] * bool(cluster.power_state and cluster.power_state.code == "Stopped")
        return Seen(
            owner=(cluster.tags or {}).get(OWNER_TAG, ""),
            version=cluster.current_kubernetes_version or cluster.kubernetes_version or "",
            pools=pools,
            pool_versions={
                name: pool.current_orchestrator_version or pool.orchestrator_version or ""
                for name, pool in pools.items()
            },
            cluster=cluster,
            is_new=cluster.provisioning_state == "Creating",
            is_busy=any(state not in AT_REST for state in states.values()),
            is_broken=cluster.provisioning_state in AT_REST[1:],
            trouble=" ".join(troubles),
        )

    async def progress(self, handle: str) -> Progress:
        answer = await self.call(self._send, "GET", handle, tolerated=404)
        if answer.status_code == 404:
            return Progress("forgotten")
        body = answer.json()
        if body.get("status") not in AT_REST:
            return Progress("running")
        code, words = _error_in(body.get("error") or {"message": f"it ended as {body['status']}"})
        error = words.rstrip(".") + f" ({code})" * bool(code)
        return Progress("done") if body["status"] == "Succeeded" else Progress("failed", error)

    async def create(self, wanted: Wanted[AKSConfig], body: dict[str, Any]) -> str:
        from azure.core import MatchConditions

        # The same PUT would change a namesake that appeared just now.
        config, only_new = wanted.config, {"match_condition": MatchConditions.IfMissing}
        try:
            return await self._begin(wanted, "managed_clusters", "create_or_update", body, **only_new)
        except ProviderError as error:
            if error.code != NO_GROUP:
                raise
        group = f"/subscriptions/{config.subscription_id}/resourcegroups/{config.resource_group}"
        await self.call(self._send, "PUT", f"{group}?api-version={GROUPS_API_VERSION}", {"location": config.location})
        return await self._begin(wanted, "managed_clusters", "create_or_update", body, **only_new)

    async def change(self, wanted: Wanted[AKSConfig], seen: Seen, properties: dict[str, Any]) -> str:
        """A PUT replaces the whole, so all that was read goes back."""
        cluster = seen.cluster
        cluster.properties.update(properties)
        cluster.properties.pop("servicePrincipalProfile", None)  # it is read without its secret
        return await self._begin(wanted, "managed_clusters", "create_or_update", cluster, **_unchanged(cluster))

    async def add_pool(self, wanted: Wanted[AKSConfig], name: str, properties: dict[str, Any]) -> str:
        return await self._begin(wanted, "agent_pools", "create_or_update", name, {"properties": properties})

    async def change_pool(self, wanted: Wanted[AKSConfig], name: str, properties: dict[str, Any]) -> str:
        pools = self.client(wanted.config.subscription_id).agent_pools
        pool = await self.call(pools.get, wanted.config.resource_group, wanted.name, name)
        pool.properties.update(properties)
        for key in (key for key, value in properties.items() if value is None):
            del pool.properties[key]
        return await self._begin(wanted, "agent_pools", "create_or_update", name, pool, **_unchanged(pool.properties))

    async def remove_pool(self, wanted: Wanted[AKSConfig], name: str) -> str:
        return await self._begin(wanted, "agent_pools", "delete", name)

    async def delete(self, wanted: Wanted[AKSConfig]) -> str:
        return await self._begin(wanted, "managed_clusters", "delete")

    async def admin_connection(self, wanted: Wanted[AKSConfig], seen: Seen) -> Connection:
        clusters = self.client(wanted.config.subscription_id).managed_clusters
        found = await self.call(clusters.list_cluster_admin_credentials, wanted.config.resource_group, wanted.name)
        try:
            return kubeconfig.read(found.kubeconfigs[0].value.decode())[1]
        except Invalid as invalid:
            raise Failed("UnusableKubeconfig", f"The kubeconfig from AKS cannot be used. {invalid}") from None

    async def _begin(self, wanted: Wanted[AKSConfig], kind: str, verb: str, *arguments: Any, **options: Any) -> str:
        method = getattr(getattr(self.client(wanted.config.subscription_id), kind), f"begin_{verb}")
        options |= {"polling": False, "cls": lambda answer, *_: answer.http_response.headers}
        poller = await self.call(method, wanted.config.resource_group, wanted.name, *arguments, **options)
        # Without its host, so that the token goes to no other.
        url = urlsplit(poller.result().get("Azure-AsyncOperation", ""))
        return url.path and f"{url.path}?{url.query}"

    def _send(self, method: str, path: str, body: Any = None, tolerated: int = 0) -> Any:
        from azure.core.rest import HttpRequest

        answer = self.client().send_request(HttpRequest(method, self.endpoint + path, json=body))
        if answer.status_code != tolerated:
            answer.raise_for_status()
        return answer


def _unchanged(thing: Any) -> dict[str, Any]:
    from azure.core import MatchConditions

    return {"etag": thing["eTag"], "match_condition": MatchConditions.IfNotModified} if thing.get("eTag") else {}


def _error_in(error: dict[str, Any]) -> tuple[str, str]:
    parts = (error, *(error.get("details") or []))
    return str(error.get("code") or ""), " ".join(str(each.get("message") or "") for each in parts).strip()
