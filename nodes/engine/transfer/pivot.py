"""Maintains the encrypted bundle that a Pivoted cluster stores in a Secret, from which another console can adopt it."""

import base64
from contextlib import suppress

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import Secret

from clusters.kube import ownership
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from clusters.values.built import PIVOTED
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.resource.queue import wake
from console.core.values.conditions import Condition
from nodes.engine.install.build import Build
from nodes.engine.upgrade.record import keyed_digest

from . import bundle, claims, envelope

NAME = "moorage-state"
KEY = "bundle"
COPIED = "StateCopied"
RETRY_SECONDS = 30


def has_copy_to_sync(build: Build) -> bool:
    """True for a Pivoted cluster, and for one that is no longer Pivoted and may still hold a copy."""
    cluster = build.cluster
    if cluster.restore or not (cluster.is_built and cluster.connection):
        return False
    return cluster.management_strategy == PIVOTED or bool(cluster.copied_digest)


def sync_copy(build: Build) -> float | None:
    """Write or delete the copy. A failure only sets a condition and returns a retry delay, so it blocks nothing."""
    try:
        if build.cluster.management_strategy == PIVOTED:
            _write(build.cluster, build.run)
        else:
            _delete(build.cluster, build.run)
    except Retry as retry:
        build.run.write(Condition(COPIED, False, retry.reason, f"The cluster's copy is out of date. {retry.message}"))
        return RETRY_SECONDS
    return None


async def read_copy(api: Api) -> str:
    """Return the cluster's bundle, or an empty string if it has none."""
    secret = await api.find(Secret, NAME, claims.NAMESPACE)
    return base64.b64decode(secret.data.get(KEY, "")).decode() if secret and secret.data else ""


def _delete(cluster: Cluster, run: Run) -> None:
    assert cluster.connection
    call_api(run, cluster.connection, lambda api: ownership.delete(api, Secret, NAME, claims.NAMESPACE))
    with status.editing(run.leased_row) as rows:
        for row in rows:
            row.copied_digest = ""
            row.conditions = [condition for condition in row.conditions if condition["type"] != COPIED]


def _write(cluster: Cluster, run: Run) -> None:
    if not cluster.tenure:  # the epoch must exist first, since the copy lets another console claim the cluster
        run.write(tenure=claims.Claim.after("").epoch)
        with suppress(Wait):
            claims.confirm(cluster, run)
        wake(cluster)
    document = bundle.pack(cluster)
    digest = keyed_digest(document)
    if digest == cluster.copied_digest or cluster.custody:
        return
    data = {KEY: base64.b64encode(envelope.encrypt(document, cluster.recovery_passphrase).encode()).decode()}
    secret = Secret(metadata=ObjectMeta(name=NAME, namespace=claims.NAMESPACE), data=data)
    assert cluster.connection
    call_api(run, cluster.connection, lambda api: ownership.apply(api, secret))
    message = f"The Secret {claims.NAMESPACE}/{NAME} holds it, encrypted with the recovery passphrase."
    run.write(Condition(COPIED, True, COPIED, message), copied_digest=digest)
