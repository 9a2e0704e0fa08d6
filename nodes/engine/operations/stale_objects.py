"""Renews what a cluster's earlier keys have left in it: Secrets, service-account tokens, and trusted authorities."""

import base64
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import jwt
from lightkube import ApiError
from lightkube.core.generic_client import ALL_NS
from lightkube.resources.core_v1 import ConfigMap, Secret
from lightkube.types import PatchType

from clusters.kube.client import Api, status_code
from clusters.pki import certificates
from nodes.engine.topology.keys import ClusterKeys

TOKEN_TYPE = "kubernetes.io/service-account-token"
#: Tells aggregated API servers whom to trust. The API servers only ever add to it.
EXTENSION_TRUST = "extension-apiserver-authentication"


def key_id_in(token: str) -> str:
    """Return the ID of the key that signed a token, of which the header is enough, or ""."""
    with suppress(jwt.PyJWTError):
        return str(jwt.get_unverified_header(f"{token.partition('.')[0]}..").get("kid", ""))
    return ""


async def token_secrets(api: Api) -> AsyncIterator[Any]:
    async for secret in api.list(Secret, namespace=ALL_NS, fields={"type": TOKEN_TYPE}):
        yield secret


async def encrypt_secrets_again(api: Api) -> int:
    """An update that changes nothing still writes a Secret that an earlier key encrypted."""
    found: list[Any] = [secret.metadata async for secret in api.list(Secret, namespace=ALL_NS)]
    for metadata in found:
        await _patch(api, Secret, metadata.name, metadata.namespace, {})
    return len(found)


async def reissue_tokens(api: Api, keys: ClusterKeys) -> None:
    """Kubernetes fills in a token Secret that has no token."""
    current = certificates.key_id(keys.service_account_key)
    for secret in [secret async for secret in token_secrets(api)]:
        token = base64.b64decode((secret.data or {}).get("token", "")).decode(errors="replace")
        if key_id_in(token) not in ("", current):
            await _patch(api, Secret, secret.metadata.name, secret.metadata.namespace, {"data": {"token": None}})


async def distrust_old_authorities(api: Api, keys: ClusterKeys) -> None:
    trusted = {
        "client-ca-file": keys.trusted("kubernetes"),
        "requestheader-client-ca-file": keys.trusted("front-proxy"),
    }
    await _patch(api, ConfigMap, EXTENSION_TRUST, "kube-system", {"data": trusted})


async def _patch(api: Api, kind: Any, name: str, namespace: str, patch: dict[str, Any]) -> None:
    try:
        await api.patch(kind, name, patch, namespace=namespace, patch_type=PatchType.MERGE)
    except ApiError as error:
        if status_code(error) != 404:
            raise
