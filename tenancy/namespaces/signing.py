"""Gets a credential from a cluster: a client certificate through the CSR API, or a service account token."""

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
from tenancy.models.namespaces import SYSTEM_NAMESPACE

CSR_PATH = "apis/certificates.k8s.io/v1/certificatesigningrequests"
SIGNER = "kubernetes.io/kube-apiserver-client"
SIGNER_TIMEOUT_SECONDS = 8
# An API server's authorizer sees a new role binding only after a short delay.
AUTHORIZATION_TIMEOUT_SECONDS = 3


class NoCertificate(Exception):
    """The cluster issues no working client certificate. The message says why."""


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
        signed = await _sign(api, _signing_request(identity, key), duration)
    expires_at = x509.load_pem_x509_certificate(signed.encode()).not_valid_after_utc
    credential = Credential(expires_at, certificate=signed, key=key)
    if not await _is_accepted(connection, credential, namespace):
        raise NoCertificate("The cluster does not accept the certificates that it signs.")
    return credential


async def token(connection: Connection, account: str, duration: timedelta, namespace: str) -> Credential:
    route = f"api/v1/namespaces/{SYSTEM_NAMESPACE}/serviceaccounts/{account}/token"
    async with Api(connection) as api:
        response = await api.http.post(route, json={"spec": {"expirationSeconds": int(duration.total_seconds())}})
    issued = response.raise_for_status().json()["status"]
    credential = Credential(datetime.fromisoformat(issued["expirationTimestamp"]), token=issued["token"])
    await _is_accepted(connection, credential, namespace)
    return credential


def _signing_request(identity: str, key_pem: str) -> bytes:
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
    created = await api.http.post(CSR_PATH, json={"metadata": {"generateName": "moorage-"}, "spec": spec})
    if created.status_code in (403, 404):
        raise NoCertificate("The cluster does not let Moorage ask for certificates.")
    csr = created.raise_for_status().json()
    route = f"{CSR_PATH}/{csr['metadata']['name']}"
    try:
        csr["status"] = {"conditions": [{"type": "Approved", "status": "True", "reason": "MoorageProject"}]}
        approved = await api.http.put(f"{route}/approval", json=csr)
        if approved.status_code == 403:
            raise NoCertificate("The cluster does not let Moorage approve certificates.")
        approved.raise_for_status()
        deadline = time.monotonic() + SIGNER_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            csr_status = (await api.http.get(route)).raise_for_status().json()["status"]
            if csr_status.get("certificate"):
                return base64.b64decode(csr_status["certificate"]).decode()
            if failure := next((item for item in csr_status["conditions"] if item["type"] != "Approved"), None):
                raise NoCertificate(f"The cluster's signer refused: {failure.get('message', failure['type'])[:300]}")
            await asyncio.sleep(0.05)
        raise NoCertificate("The cluster's signer issues no client certificates, as on EKS.")
    finally:
        await api.http.delete(route)


async def _is_accepted(connection: Connection, credential: Credential, namespace: str) -> bool:
    """Tries the credential, and waits for its rights to take effect so that the kubeconfig works at once."""
    credentials = {"certificate": credential.certificate, "key": credential.key, "token": credential.token}
    deadline = time.monotonic() + AUTHORIZATION_TIMEOUT_SECONDS
    async with Api(connection.model_copy(update=credentials)) as api:
        while True:
            response = await api.http.get(f"api/v1/namespaces/{namespace}/pods?limit=1")
            if response.status_code != 403 or time.monotonic() > deadline:
                return response.status_code != 401 and "system:anonymous" not in response.text[:1000]
            await asyncio.sleep(0.1)
