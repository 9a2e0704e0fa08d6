"""Calls AKS through azure-mgmt-containerservice. Its pollers need a thread each, so operations are polled by URL."""

import re
from typing import Any
from urllib.parse import urlsplit

from clusters.kube import kubeconfig
from clusters.kube.connection import Connection
from console.core.outcomes import Failed
from console.core.values.problems import Invalid
from nodes.drivers.cloud import api
from nodes.drivers.cloud.api import ProviderError
from nodes.hosted.api import OPERATION_IN_PROGRESS, HostedApi, reason_for
from nodes.hosted.values import OWNER_TAG, DesiredCluster, ObservedCluster, Progress

from .settings import AKSConfig

ENDPOINT = "https://management.azure.com"
SIGN_IN = "https://login.microsoftonline.com"
NO_GROUP = "ResourceGroupNotFound"
# Not SubscriptionNotFound, which is also a 404, and says nothing of the cluster.
GONE = ("ResourceNotFound", "NotFound", NO_GROUP)
CONFLICTS = ("AnotherOperationInProgress", "EtagMismatch")
FAILED_STATES = ("Failed", "Canceled")
FINAL_STATES = ("Succeeded", *FAILED_STATES)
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
        response = getattr(error, "response", None)
        if response is None:
            return api.unreachable(error.inner_exception or error)
        try:
            body = response.json()
            code, message = _error_in(body.get("error", body))
        except (ValueError, AttributeError):
            code, message = "", ""
        status = response.status_code
        # OperationNotAllowed is also the code for a full quota and a stopped cluster, which waiting does not fix.
        is_quota = "quota" in code.lower() or (status == 409 and "quota" in message.lower())
        reason = api.QUOTA if is_quota and status != 429 else reason_for(status)
        if status == 412 or code in CONFLICTS or (status == 409 and re.search("in.progress", message)):
            reason = OPERATION_IN_PROGRESS
        return ProviderError(
            reason, code, message or f"HTTP {status}", api.retry_after(response.headers.get("Retry-After"))
        )

    async def observe(self, desired: DesiredCluster[AKSConfig]) -> ObservedCluster | None:
        clusters = self.client(desired.config.subscription_id).managed_clusters
        cluster = await self.attempt(GONE, clusters.get, desired.config.resource_group, desired.name)
        if cluster is None:
            return None
        pools = {pool.name: pool for pool in cluster.agent_pool_profiles or []}
        parts = {"The cluster": cluster, **{f"The pool {name}": pool for name, pool in pools.items()}}
        states = {title: part.provisioning_state for title, part in parts.items()}
        errors = [f"{title} is in the state {state}." for title, state in states.items() if state in FAILED_STATES]
        if cluster.power_state and cluster.power_state.code == "Stopped":
            errors.append("The cluster is stopped.")
        return ObservedCluster(
            owner=(cluster.tags or {}).get(OWNER_TAG, ""),
            version=cluster.current_kubernetes_version or cluster.kubernetes_version or "",
            pools=pools,
            pool_versions={
                name: pool.current_orchestrator_version or pool.orchestrator_version or ""
                for name, pool in pools.items()
            },
            cluster=cluster,
            is_creating=cluster.provisioning_state == "Creating",
            is_busy=any(state not in FINAL_STATES for state in states.values()),
            is_broken=cluster.provisioning_state in FAILED_STATES,
            error=" ".join(errors),
        )

    async def progress(self, handle: str) -> Progress:
        response = await self.call(self._send, "GET", handle, tolerated=404)
        if response.status_code == 404:
            return Progress("expired")
        body = response.json()
        if body.get("status") not in FINAL_STATES:
            return Progress("running")
        if body["status"] == "Succeeded":
            return Progress("done")
        code, message = _error_in(body.get("error") or {"message": f"it ended as {body['status']}"})
        return Progress("failed", f"{message.rstrip('.')} ({code})" if code else message.rstrip("."))

    async def create(self, desired: DesiredCluster[AKSConfig], body: dict[str, Any]) -> str:
        from azure.core import MatchConditions

        # Without the condition, this PUT would change another cluster that has just taken the name.
        config, if_missing = desired.config, {"match_condition": MatchConditions.IfMissing}
        try:
            return await self._begin(desired, "managed_clusters", "create_or_update", body, **if_missing)
        except ProviderError as error:
            if error.code != NO_GROUP:
                raise
        group = f"/subscriptions/{config.subscription_id}/resourcegroups/{config.resource_group}"
        await self.call(self._send, "PUT", f"{group}?api-version={GROUPS_API_VERSION}", {"location": config.location})
        return await self._begin(desired, "managed_clusters", "create_or_update", body, **if_missing)

    async def change(
        self, desired: DesiredCluster[AKSConfig], observed: ObservedCluster, properties: dict[str, Any]
    ) -> str:
        """A PUT replaces the whole cluster, so everything that was read is sent back."""
        cluster = observed.cluster
        cluster.properties.update(properties)
        cluster.properties.pop("servicePrincipalProfile", None)  # it is read without its secret
        return await self._begin(desired, "managed_clusters", "create_or_update", cluster, **_if_unchanged(cluster))

    async def add_pool(self, desired: DesiredCluster[AKSConfig], name: str, properties: dict[str, Any]) -> str:
        return await self._begin(desired, "agent_pools", "create_or_update", name, {"properties": properties})

    async def change_pool(self, desired: DesiredCluster[AKSConfig], name: str, properties: dict[str, Any]) -> str:
        pools = self.client(desired.config.subscription_id).agent_pools
        pool = await self.call(pools.get, desired.config.resource_group, desired.name, name)
        pool.properties.update(properties)
        for key, value in properties.items():
            if value is None:
                del pool.properties[key]
        return await self._begin(
            desired, "agent_pools", "create_or_update", name, pool, **_if_unchanged(pool.properties)
        )

    async def remove_pool(self, desired: DesiredCluster[AKSConfig], name: str) -> str:
        return await self._begin(desired, "agent_pools", "delete", name)

    async def delete(self, desired: DesiredCluster[AKSConfig]) -> str:
        return await self._begin(desired, "managed_clusters", "delete")

    async def admin_connection(self, desired: DesiredCluster[AKSConfig], observed: ObservedCluster) -> Connection:
        clusters = self.client(desired.config.subscription_id).managed_clusters
        found = await self.call(clusters.list_cluster_admin_credentials, desired.config.resource_group, desired.name)
        try:
            return kubeconfig.read(found.kubeconfigs[0].value.decode())[1]
        except Invalid as invalid:
            raise Failed("UnusableKubeconfig", f"The kubeconfig from AKS cannot be used. {invalid}") from None

    async def _begin(
        self, desired: DesiredCluster[AKSConfig], kind: str, verb: str, *arguments: Any, **options: Any
    ) -> str:
        method = getattr(getattr(self.client(desired.config.subscription_id), kind), f"begin_{verb}")
        options |= {"polling": False, "cls": lambda response, *_: response.http_response.headers}
        poller = await self.call(method, desired.config.resource_group, desired.name, *arguments, **options)
        # The handle has no host, so that the token is only ever sent to the configured endpoint.
        url = urlsplit(poller.result().get("Azure-AsyncOperation", ""))
        return f"{url.path}?{url.query}" if url.path else ""

    def _send(self, method: str, path: str, body: Any = None, tolerated: int = 0) -> Any:
        from azure.core.rest import HttpRequest

        response = self.client().send_request(HttpRequest(method, self.endpoint + path, json=body))
        if response.status_code != tolerated:
            response.raise_for_status()
        return response


def _if_unchanged(resource: Any) -> dict[str, Any]:
    from azure.core import MatchConditions

    return {"etag": resource["eTag"], "match_condition": MatchConditions.IfNotModified} if resource.get("eTag") else {}


def _error_in(error: dict[str, Any]) -> tuple[str, str]:
    parts = (error, *(error.get("details") or []))
    return str(error.get("code") or ""), " ".join(str(part.get("message") or "") for part in parts).strip()
