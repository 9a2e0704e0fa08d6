"""One console at a time. Each holds a numbered tenure, the cluster records the highest, and a lower one steps down."""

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
from nodes.engine.components.base import TENURE_FILE
from nodes.engine.topology import survey
from nodes.ssh.shell import Shell

NAMESPACE, NAME = "kube-system", "moorage-manager"
MANAGED = "Managed"
#: A console trusts its last look for the first of these. One that takes over waits out the second before it acts.
TRUSTED_SECONDS, TAKEOVER_SECONDS = 3, 8
WITNESSES, DAY = 3, 24 * 3600
# Records our tenure unless one as high is there. Prints the age in seconds of the one that stands, and then that one.
CLAIM_HOST = f"""
exec 9>>{TENURE_FILE}
flock 9
number=$(sed -nE '1s/^([0-9]{{1,9}})-.*/\\1/p' {TENURE_FILE})
[ "${{number:-0}}" -ge "${{ours%%-*}}" ] || echo "$ours" > {TENURE_FILE}
echo $(($(date +%s) - $(stat -c %Y {TENURE_FILE}))) "$(head -c 100 {TENURE_FILE})"
"""

_confirmed: dict[str, float] = {}


@dataclass(frozen=True)
class Claim:
    tenure: str = ""
    #: That console's address, where it is known.
    console: str = ""

    @classmethod
    def after(cls, tenure: str) -> Self:
        return cls(f"{cls(tenure).number + 1}-{secrets.token_hex(8)}")

    @classmethod
    def read(cls, found: Any) -> Self:
        data = (found and found.data) or {}
        return cls(data.get("tenure", ""), data.get("console", "")[:200])

    @property
    def number(self) -> int:
        number = self.tenure.partition("-")[0]
        return int(number) if number.isdecimal() and len(number) < 10 else 0

    def beats(self, tenure: str) -> bool:
        """Of two with one number, the first to be recorded holds."""
        return self.tenure != tenure and self.number >= Claim(tenure).number

    @property
    def holder(self) -> str:
        return f"the console at {self.console}" if self.console else "another console"


def guard(obj: Reconciled, run: Run) -> None:
    """A cluster whose keys never left this console has no tenure, and costs no call."""
    cluster = obj if isinstance(obj, Cluster) else getattr(obj, "cluster", None)
    if not (cluster and cluster.tenure):
        return
    if not cluster.custody and time.monotonic() > _confirmed.get(cluster.tenure, 0):
        confirm(cluster, run)
    if cluster.custody and not (obj is cluster and obj.deleted_at):
        raise Wait(cluster.custody, cluster.condition(MANAGED).message, DAY)


def why_frozen(obj: Resource) -> str:
    """What `guard` holds back takes no writes."""
    cluster = obj if isinstance(obj, Cluster) else getattr(obj, "cluster", None)
    if not (isinstance(obj, Reconciled) and cluster and cluster.custody):
        return ""
    state = "was released" if cluster.custody == RELEASED else "is managed by another console"
    return f"The cluster '{cluster}' {state}, so this console no longer manages it. Take it back first."


def confirm(cluster: Cluster, run: Run) -> None:
    """Record this console's claim, or step down. Raises Wait while an earlier console may still be acting."""
    answer = run.call(partial(_contest, cluster.tenure, cluster.connection))
    # A cluster whose API is lost must still be restorable.
    found, quiet_at = answer or run.call(partial(_contest_on_hosts, cluster.tenure, _witnesses(cluster)))
    if found.beats(cluster.tenure):
        step_down(cluster, SUPERSEDED, f"It is managed by {found.holder} now. This one leaves it alone.", run)
    elif 0 < (left := quiet_at - time.time()) <= TAKEOVER_SECONDS:
        raise Wait("TakingOver", "Giving the console that managed the cluster time to step down.", left)
    else:
        _confirmed[cluster.tenure] = time.monotonic() + TRUSTED_SECONDS


def step_down(cluster: Cluster, custody: str, message: str, run: Run | None = None) -> None:
    with writes.exclusively(cluster):
        status.write(cluster, Condition(MANAGED, False, custody, message), custody=custody)
        interrupt(cluster, but=run)


def interrupt(cluster: Cluster, but: Run | None = None) -> None:
    """Cut short the work on a cluster and on its parts, and have each run again."""
    parts = [(each.related_model, each.field.name) for each in Cluster._meta.related_objects]
    for model, field in (*parts, (Cluster, "pk")):
        if isinstance(model, type) and issubclass(model, Reconciled):
            rows = model.objects.filter(**{field: cluster.pk}).exclude(pk__in=[but.obj.pk] if but else [])
            model.objects.filter(pk__in=[each.pk for each in rows.locked()]).update(
                lease=None, lease_until=None, due_at=Now()
            )


async def recorded(connection: Connection) -> Claim | None:
    """None if the API server cannot say."""
    try:
        async with Api(connection) as api:
            return Claim.read(await api.find(ConfigMap, NAME, NAMESPACE))
    except ERRORS:
        return None


def _witnesses(cluster: Cluster) -> list[ssh.Hop]:
    nodes = [node for node in survey.with_machines(survey.all_nodes(cluster)) if node.power == "on" and node.applied]
    return [node.hop for node in sorted(nodes, key=lambda node: node.is_member)[:WITNESSES]]


async def _contest(tenure: str, connection: Connection | None) -> tuple[Claim, float] | None:
    """The claim that stands, and from when no other console acts. None if the API server cannot say."""
    if connection:
        with suppress(*ERRORS):
            async with Api(connection) as api:
                return await _record(api, tenure)
    return None


async def _contest_on_hosts(tenure: str, witnesses: list[ssh.Hop]) -> tuple[Claim, float]:
    for hop in witnesses:
        try:
            with Shell(hop) as shell:
                script = f"ours={shlex.quote(tenure)}\n{CLAIM_HOST}"
                age, _, standing = (await shell.run(script)).strip().partition(" ")
                is_takeover = Claim(tenure).number > 1 and age.isdecimal()
                return Claim(standing), time.time() + TAKEOVER_SECONDS - int(age) if is_takeover else 0
        except Outcome:
            continue
    return Claim(), 0


async def _record(api: Api, tenure: str) -> tuple[Claim, float]:
    present = await api.find(ConfigMap, NAME, NAMESPACE)
    if (found := Claim.read(present)).beats(tenure):
        return found, 0
    if found.tenure == tenure:
        return found, float(quiet) if (quiet := present.data.get("quietAt", "")).isdecimal() else 0
    if present and not ownership.is_ours(present):
        raise NotOurs(f"The ConfigMap {NAMESPACE}/{NAME} is not Moorage's.")
    quiet_at = int(time.time()) + TAKEOVER_SECONDS if Claim(tenure).number > 1 else 0
    # The version makes this a compare-and-swap.
    metadata = ObjectMeta(name=NAME, namespace=NAMESPACE, resourceVersion=present and present.metadata.resourceVersion)
    metadata.labels = {ownership.LABEL: ownership.VALUE}
    ours = ConfigMap(
        metadata=metadata, data={"tenure": tenure, "console": settings.MOORAGE.url, "quietAt": str(quiet_at)}
    )
    try:
        await (api.replace if present else api.create)(ours)
    except ApiError as error:
        if status_code(error) != 409:
            raise
        raise Wait("Contended", "Reading again which console manages the cluster.", 0) from None
    return Claim(tenure), quiet_at


class ClaimMirror(OptionalMirror):
    """Has this console step down at once, and not only before its next run."""

    sources = (Source(ConfigMap, {"namespace": NAMESPACE, "fields": {"metadata.name": NAME}}),)

    def __init__(self, cluster_uid: uuid.UUID) -> None:
        super().__init__(cluster_uid)
        self.claim = Claim()

    @classmethod
    def wanted_by(cls) -> Q:
        return ~Q(tenure="") & Q(custody__in=("", RELEASED))

    def observe(self, obj: Any, *, deleted: bool) -> bool:
        self.claim = Claim.read(None if deleted else obj)
        return True

    def flush(self) -> Write:
        return partial(_yield_to, self.cluster_uid, self.claim)

    def lost(self) -> Write:
        return lambda: None


def _yield_to(cluster_uid: uuid.UUID, claim: Claim) -> None:
    for cluster in Cluster.objects.for_display().filter(pk=cluster_uid).exclude(custody=SUPERSEDED):
        if claim.beats(cluster.tenure):
            step_down(cluster, SUPERSEDED, f"It is managed by {claim.holder} now. This one leaves it alone.")
