"""Authenticates the calling edge cluster by its credential. The cluster name in the header only has to agree."""

import hashlib

from django.db.models.functions import Now

from clusters.edge.models import Certificate, EdgeCluster
from clusters.edge.values.endpoints import CLIENT_NAME
from console.core.values.problems import no_such

from .calls import Call, Refusal


def by_certificate(call: Call) -> EdgeCluster:
    if not call.certificate:
        raise Refusal(401, "This needs a client certificate.")
    known = Certificate.objects.filter(authority__tenant__name=call.tenant_name).select_related("edge_cluster__tenant")
    record = known.filter(fingerprint=hashlib.sha256(call.certificate).hexdigest()).first()
    if not record:
        raise Refusal(401, "This mesh did not sign that certificate.")
    caller = record.edge_cluster
    if record.state != "Valid" or not caller or caller.deleted_at:
        ended = "has expired" if record.state == "Expired" else "is revoked"
        raise Refusal(401, f"This certificate {ended}. Delete the secret api-client-tls, and enrol with a new token.")
    if record.name != client_name(caller):
        raise Refusal(401, f"This certificate is for a tunnel. Only {client_name(caller)} may call the host.")
    return caller


def by_token(call: Call) -> EdgeCluster:
    scheme, _, token = call.authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Refusal(401, "This needs a client certificate or a join token.")
    holders = EdgeCluster.objects.for_display().filter(tenant__name=call.tenant_name, deleted_at=None)
    if caller := holders.filter(token_digest=EdgeCluster.digest_of(token.strip()), token_expires_at__gt=Now()).first():
        return caller
    raise Refusal(401, "This join token is unknown here, used, revoked or expired. Generate a new one in Moorage.")


def check_header(call: Call, caller: EdgeCluster) -> None:
    if call.cluster_name in ("", caller.name):
        return
    if EdgeCluster.in_mesh(caller.tenant_id).filter(name=call.cluster_name).exists():
        raise Refusal(401, f"This credential belongs to '{caller}', and cannot act for '{call.cluster_name}'.")
    raise Refusal(404, f"{no_such('cluster', call.cluster_name)} This credential belongs to '{caller}'.")


def client_name(edge_cluster: EdgeCluster) -> str:
    return f"{edge_cluster.name}.{CLIENT_NAME}"
