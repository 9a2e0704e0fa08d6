"""Gets a credential from a cluster: a certificate by its CSR API, or else a service account's token."""

import asyncio
import base64
import time
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from clusters.kube import kubeconfig
from clusters.kube.client import Api
from clusters.kube.connection import Connection
from clusters.pki import certificates
from tenancy.models.namespaces import OWN_NAMESPACE

REQUESTS = "apis/certificates.k8s.io/v1/certificatesigningrequests"
SIGNER = "kubernetes.io/kube-apiserver-client"
SIGNER_SECONDS = 8
# An API server hears of a binding a moment after it is written.
BINDING_SECONDS = 3


class NoCertificate(Exception):
    """Says why the cluster gives none that works."""


@dataclass(frozen=True)
class Credential:
    expires_at: datetime
    certificate: str = ""
    key: str = field(default="", repr=False)
    token: str = field(default="", repr=False)

    def for_kubeconfig(self) -> dict[str, str]:
        if self.token:
            return {"token": self.token}
        return {
            "client-certificate-data": kubeconfig.encode(self.certificate),
            "client-key-data": kubeconfig.encode(self.key),
        }


async def certificate(connection: Connection, identity: str, duration: timedelta, namespace: str) -> Credential:
    key = certificates.new_key()
    async with Api(connection) as api:
        signed = await _sign(api, _request(identity, key), duration)
    expires_at = x509.load_pem_x509_certificate(signed.encode()).not_valid_after_utc
    credential = Credential(expires_at, certificate=signed, key=key)
    if not await _is_accepted(connection, credential, namespace):
        raise NoCertificate("The cluster does not accept the certificates that it signs.")
    return credential


async def token(connection: Connection, account: str, duration: timedelta, namespace: str) -> Credential:
    route = f"api/v1/namespaces/{OWN_NAMESPACE}/serviceaccounts/{account}/token"
    async with Api(connection) as api:
        answer = await api.http.post(route, json={"spec": {"expirationSeconds": int(duration.total_seconds())}})
    issued = answer.raise_for_status().json()["status"]
    credential = Credential(datetime.fromisoformat(issued["expirationTimestamp"]), token=issued["token"])
    await _is_accepted(connection, credential, namespace)
    return credential


def _request(identity: str, key_pem: str) -> bytes:
    key = serialization.load_pem_private_key(key_pem.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey)
    builder = x509.CertificateSigningRequestBuilder(x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, identity)]))
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


async def _sign(api: Api, request: bytes, duration: timedelta) -> str:
    spec = {
        "request": base64.b64encode(request).decode(),
        "signerName": SIGNER,
        "usages": ["digital signature", "client auth"],
        "expirationSeconds": int(duration.total_seconds()),
    }
    created = await api.http.post(REQUESTS, json={"metadata": {"generateName": "moorage-"}, "spec": spec})
    if created.status_code in (403, 404):
        raise NoCertificate("The cluster does not let Moorage ask for certificates.")
    found = created.raise_for_status().json()
    route = f"{REQUESTS}/{found['metadata']['name']}"
    try:
        found["status"] = {"conditions": [{"type": "Approved", "status": "True", "reason": "MoorageProject"}]}
        approved = await api.http.put(f"{route}/approval", json=found)
        if approved.status_code == 403:
            raise NoCertificate("The cluster does not let Moorage approve certificates.")
        approved.raise_for_status()
        deadline = time.monotonic() + SIGNER_SECONDS
        while time.monotonic() < deadline:
            outcome = (await api.http.get(route)).raise_for_status().json()["status"]
            if outcome.get("certificate"):
                return base64.b64decode(outcome["certificate"]).decode()
            if failure := next((each for each in outcome["conditions"] if each["type"] != "Approved"), None):
                raise NoCertificate(f"The cluster's signer refused: {failure.get('message', failure['type'])[:300]}")
            await asyncio.sleep(0.05)
        raise NoCertificate("The cluster's signer issues no client certificates, as on EKS.")
    finally:
        await api.http.delete(route)


async def _is_accepted(connection: Connection, credential: Credential, namespace: str) -> bool:
    """Signs in with it, and waits until its rights have arrived, so that the file works from the moment it is saved."""
    own = {"certificate": credential.certificate, "key": credential.key, "token": credential.token}
    deadline = time.monotonic() + BINDING_SECONDS
    async with Api(connection.model_copy(update=own)) as api:
        while True:
            answer = await api.http.get(f"api/v1/namespaces/{namespace}/pods?limit=1")
            if answer.status_code != 403 or time.monotonic() > deadline:
                return answer.status_code != 401 and "system:anonymous" not in answer.text[:1000]
            await asyncio.sleep(0.1)
