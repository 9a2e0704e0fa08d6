"""Ensures that one console manages a cluster at a time.

Each console holds a numbered epoch, stored as `tenure`. The cluster records the highest, and a console with a lower one
steps down. The column `custody` is empty while this console owns the cluster, and otherwise says why it does not.
"""

import secrets
import shlex
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from django.conf import settings
from django.db.models import Q
from django.db.models.functions import Now
from lightkube import ApiError
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import ConfigMap

from clusters.kube import ownership
from clusters.kube.client import ERRORS, Api, status_code
from clusters.kube.connection import Connection
from clusters.kube.errors import NotOurs
from clusters.models import Cluster
from clusters.values.built import RELEASED, SUPERSEDED
from clusters.watch.mirrors import OptionalMirror, Source, Write
from console.core.models import Reconciled, Resource
from console.core.net import ssh
from console.core.outcomes import Outcome, Wait
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.values.conditions import Condition
from nodes.engine.components.base import EPOCH_FILE
from nodes.engine.topology import loader
from nodes.ssh.shell import Shell

NAMESPACE = "kube-system"
NAME = "moorage-manager"
MANAGED = "Managed"
#: A console trusts a confirmed claim for this long, so one that takes over waits longer than that before it acts.
TRUSTED_SECONDS = 3
TAKEOVER_SECONDS = 8
MAX_FALLBACK_HOSTS = 3
# Records our epoch unless the host has one as high. Prints the recorded epoch's age in seconds, and then the epoch.
CLAIM_HOST = f"""
exec 9>>{EPOCH_FILE}
flock 9
number=$(sed -nE '1s/^([0-9]{{1,9}})-.*/\\1/p' {EPOCH_FILE})
[ "${{number:-0}}" -ge "${{ours%%-*}}" ] || echo "$ours" > {EPOCH_FILE}
echo $(($(date +%s) - $(stat -c %Y {EPOCH_FILE}))) "$(head -c 100 {EPOCH_FILE})"
"""

_confirmed_until: dict[str, float] = {}


@dataclass(frozen=True)
class Claim:
    epoch: str = ""
    #: The URL of the console that holds the epoch, if known.
    console: str = ""

    @classmethod
    def after(cls, epoch: str) -> Self:
        return cls(f"{cls(epoch).number + 1}-{secrets.token_hex(8)}")

    @classmethod
    def read(cls, config_map: Any) -> Self:
        data = config_map.data if config_map and config_map.data else {}
        return cls(data.get("tenure", ""), data.get("console", "")[:200])

    @property
    def number(self) -> int:
        number = self.epoch.partition("-")[0]
        return int(number) if number.isdecimal() and len(number) < 10 else 0

    def supersedes(self, epoch: str) -> bool:
        """Whether this recorded claim wins over `epoch`. Of two epochs with the same number, the recorded one wins."""
        return self.epoch != epoch and self.number >= Claim(epoch).number

    @property
    def owner(self) -> str:
        return f"the console at {self.console}" if self.console else "another console"


def guard(obj: Reconciled, run: Run) -> None:
    """Hold back any reconcile of a cluster that this console does not own. One never shared has no epoch to check."""
    cluster = obj if isinstance(obj, Cluster) else getattr(obj, "cluster", None)
    if not cluster:
        return
    if cluster.tenure and not cluster.custody and time.monotonic() > _confirmed_until.get(cluster.tenure, 0):
        confirm(cluster, run)
    if cluster.custody and not (obj is cluster and obj.deleted_at):
        raise Wait(cluster.custody, cluster.condition(MANAGED).message, 24 * 3600)


def why_frozen(obj: Resource) -> str:
    """Return why the object accepts no writes, if `guard` holds it back."""
    cluster = obj if isinstance(obj, Cluster) else getattr(obj, "cluster", None)
    if not (isinstance(obj, Reconciled) and cluster and cluster.custody):
        return ""
    state = "was released" if cluster.custody == RELEASED else "is managed by another console"
    return f"The cluster '{cluster}' {state}, so this console no longer manages it. Take it back first."


def confirm(cluster: Cluster, run: Run) -> None:
    """Record this console's claim, or step down. Raises Wait while an earlier console may still be acting."""
    result = run.call(partial(_claim_in_cluster, cluster.tenure, cluster.connection))
    # A cluster whose API is lost must still be restorable.
    winner, quiet_at = result or run.call(partial(_claim_on_hosts, cluster.tenure, _fallback_hosts(cluster)))
    if winner.supersedes(cluster.tenure):
        step_down(cluster, SUPERSEDED, f"It is managed by {winner.owner} now. This one leaves it alone.", run)
    elif 0 < (left := quiet_at - time.time()) <= TAKEOVER_SECONDS:
        raise Wait("TakingOver", "Giving the console that managed the cluster time to step down.", left)
    else:
        _confirmed_until[cluster.tenure] = time.monotonic() + TRUSTED_SECONDS


def step_down(cluster: Cluster, custody: str, message: str, run: Run | None = None) -> None:
    with writes.tenant_lock(cluster):
        status.write(cluster, Condition(MANAGED, False, custody, message), custody=custody)
        interrupt(cluster, except_run=run)


def interrupt(cluster: Cluster, except_run: Run | None = None) -> None:
    """Interrupt the running reconciles of a cluster and of its parts, and make each due again."""
    parts = [(relation.related_model, relation.field.name) for relation in Cluster._meta.related_objects]
    for model, field in (*parts, (Cluster, "pk")):
        if isinstance(model, type) and issubclass(model, Reconciled):
            rows = model.objects.filter(**{field: cluster.pk}).exclude(pk__in=[except_run.obj.pk] if except_run else [])
            locked = [row.pk for row in rows.locked()]
            model.objects.filter(pk__in=locked).update(lease=None, lease_until=None, due_at=Now())


async def read_claim(connection: Connection) -> Claim | None:
    """Return the claim that the cluster has recorded, or None if its API server cannot be reached."""
    try:
        async with Api(connection) as api:
            return Claim.read(await api.find(ConfigMap, NAME, NAMESPACE))
    except ERRORS:
        return None


def _fallback_hosts(cluster: Cluster) -> list[ssh.Hop]:
    nodes = [node for node in loader.with_machines(loader.all_nodes(cluster)) if node.power == "on" and node.applied]
    return [node.hop for node in sorted(nodes, key=lambda node: node.is_member)[:MAX_FALLBACK_HOSTS]]


async def _claim_in_cluster(epoch: str, connection: Connection | None) -> tuple[Claim, float] | None:
    """Return the winning claim and the time after which no other console acts, or None if the API is unreachable."""
    if connection:
        with suppress(*ERRORS):
            async with Api(connection) as api:
                return await compare_and_swap(api, epoch)
    return None


async def _claim_on_hosts(epoch: str, hops: list[ssh.Hop]) -> tuple[Claim, float]:
    for hop in hops:
        try:
            with Shell(hop) as shell:
                script = f"ours={shlex.quote(epoch)}\n{CLAIM_HOST}"
                age, _, recorded = (await shell.run(script)).strip().partition(" ")
                is_takeover = Claim(epoch).number > 1 and age.isdecimal()
                return Claim(recorded), time.time() + TAKEOVER_SECONDS - int(age) if is_takeover else 0
        except Outcome:
            continue
    return Claim(), 0


async def compare_and_swap(api: Api, epoch: str) -> tuple[Claim, float]:
    config_map = await api.find(ConfigMap, NAME, NAMESPACE)
    winner = Claim.read(config_map)
    if winner.supersedes(epoch):
        return winner, 0
    if winner.epoch == epoch:
        quiet = config_map.data.get("quietAt", "")
        return winner, float(quiet) if quiet.isdecimal() else 0
    if config_map and not ownership.is_ours(config_map):
        raise NotOurs(f"The ConfigMap {NAMESPACE}/{NAME} is not Moorage's.")
    quiet_at = int(time.time()) + TAKEOVER_SECONDS if Claim(epoch).number > 1 else 0
    version = config_map.metadata.resourceVersion if config_map else None
    metadata = ObjectMeta(name=NAME, namespace=NAMESPACE, resourceVersion=version)
    metadata.labels = {ownership.LABEL: ownership.VALUE}
    data = {"tenure": epoch, "console": settings.MOORAGE.url, "quietAt": str(quiet_at)}
    try:
        await (api.replace if config_map else api.create)(ConfigMap(metadata=metadata, data=data))
    except ApiError as error:
        if status_code(error) != 409:
            raise
        raise Wait("Contended", "Reading again which console manages the cluster.", 0) from None
    return Claim(epoch), quiet_at


class ClaimMirror(OptionalMirror):
    """Watches the claim, so that this console steps down at once and not only at its next reconcile."""

    sources = (Source(ConfigMap, {"namespace": NAMESPACE, "fields": {"metadata.name": NAME}}),)

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.claim = Claim()

    @classmethod
    def wanted_by(cls) -> Q:
        """A cluster that was never shared can still be taken over from its hosts."""
        return Q(provider_name=Cluster.ENGINE, custody__in=("", RELEASED))

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        self.claim = Claim.read(None if deleted else obj)
        return True

    def flush(self) -> Write:
        return partial(_step_down_if_superseded, self.cluster_uid, self.claim)

    def lost(self) -> Write:
        return lambda: None


def _step_down_if_superseded(cluster_uid: uuid.UUID, claim: Claim) -> None:
    for cluster in Cluster.objects.for_display().filter(pk=cluster_uid).exclude(custody=SUPERSEDED):
        if claim.supersedes(cluster.tenure):
            step_down(cluster, SUPERSEDED, f"It is managed by {claim.owner} now. This one leaves it alone.")
