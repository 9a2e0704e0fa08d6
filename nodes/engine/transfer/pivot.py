"""Keeps a Pivoted cluster's copy of its own management state current."""

import base64
from contextlib import suppress

from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import Secret

from clusters.kube import ownership
from clusters.kube.calls import call_api
from clusters.kube.client import Api
from clusters.models import Cluster
from clusters.values.built import PIVOTED
from console.core.outcomes import Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import status
from console.core.resource.queue import wake
from console.core.values.conditions import Condition
from nodes.engine.upgrade.record import keyed_digest

from . import bundle, claims, envelope

NAME, KEY = "moorage-state", "bundle"
COPIED = "StateCopied"
AGAIN_SECONDS = 30


def keep_copy(cluster: Cluster, run: Run) -> float | None:
    """Returns when to try again. A failure is a condition, and never holds up other work."""
    is_pivoted, connection = cluster.management_strategy == PIVOTED, cluster.connection
    if not (connection and cluster.is_built and (is_pivoted or cluster.copied_digest)) or cluster.restore:
        return None
    try:
        if is_pivoted:
            _write(cluster, run)
        else:
            call_api(run, connection, lambda api: ownership.delete(api, Secret, NAME, claims.NAMESPACE))
            with status.editing(run.held) as rows:
                for row in rows:
                    row.copied_digest, row.conditions = "", [each for each in row.conditions if each["type"] != COPIED]
    except Retry as retry:
        run.write(Condition(COPIED, False, retry.reason, f"The cluster's copy is out of date. {retry.message}"))
        return AGAIN_SECONDS
    return None


async def read_copy(api: Api) -> str:
    """Empty if the cluster has none."""
    found = await api.find(Secret, NAME, claims.NAMESPACE)
    return base64.b64decode(((found and found.data) or {}).get(KEY, "")).decode()


def _write(cluster: Cluster, run: Run) -> None:
    if not cluster.tenure:  # before the copy, which lets another console make a claim
        run.write(tenure=claims.Claim.after("").tenure)
        with suppress(Wait):
            claims.confirm(cluster, run)
        wake(cluster)
    document = bundle.pack(cluster)
    if (digest := keyed_digest(document)) == cluster.copied_digest or cluster.custody:
        return
    data = {KEY: base64.b64encode(envelope.seal(document, cluster.recovery_passphrase).encode()).decode()}
    secret = Secret(metadata=ObjectMeta(name=NAME, namespace=claims.NAMESPACE), data=data)
    assert cluster.connection
    call_api(run, cluster.connection, lambda api: ownership.apply(api, secret))
    kept = f"The Secret {claims.NAMESPACE}/{NAME} holds it, encrypted with the recovery passphrase."
    run.write(Condition(COPIED, True, COPIED, kept), copied_digest=digest)
