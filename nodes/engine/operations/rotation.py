"""Rotates a cluster's keys. A step changes the stored keys, and the cluster's reconcile brings them to the hosts."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

from cryptography import x509
from django.utils import timezone

from clusters.access.grants import grant_kinds
from clusters.kube.client import Api, call_api
from clusters.models import Cluster
from clusters.pki import certificates
from console.core.outcomes import Failed, Outcome, Retry
from console.core.reconcile.run import Run
from console.core.resource import writes
from console.core.resource.queue import wake
from nodes.engine.components import user_flags
from nodes.engine.etcd.control import Etcd
from nodes.engine.install import kubelets
from nodes.engine.install.build import HostJob
from nodes.engine.topology import keys as cluster_keys
from nodes.engine.topology.keys import ClusterKeys
from nodes.engine.upgrade import health
from nodes.host_paths import Authority
from nodes.models import EtcdCluster
from nodes.values.operations import AUTHORITIES, ENCRYPTION, KEY_TITLES, SERVICE_ACCOUNT, Plan, Step

from . import stale_objects
from .base import Procedure, Stage, Unsafe, in_progress

TRUST, SWITCH, RENEW, RETIRE = TITLES = (
    "Make new keys, and trust them beside the old ones",
    "Sign and encrypt with the new keys",
    "Renew what the old keys made",
    "Stop trusting the old keys",
)
MAX_NAMED = 50
HOSTS_TIMEOUT = timedelta(minutes=30)
#: Kubernetes' clients read their token's file again each minute.
TOKEN_RELOAD_TIME = timedelta(seconds=65)
# Only the header of each token, which is no secret.
TOKEN_HEADERS = """
find /var/lib/kubelet/pods/*/volumes/kubernetes.io~projected -type f -size -20k \\
    -exec grep -hoE '^eyJ[-_A-Za-z0-9]+[.]' {} + 2>/dev/null | sort -u | head -n 100
"""
# One that has just started is still asking.
RESTART_SETTLED_KUBELET = """
[ -z "$(find /run/systemd/units -name invocation:kubelet.service -mmin +0.5)" ] || systemctl restart kubelet
"""
#: With one of these in extraArgs, the cluster does not use Moorage's key.
OVERRIDING_FLAGS = {
    AUTHORITIES: ("root-ca-file", "kubelet-certificate-authority", "requestheader-client-ca-file"),
    SERVICE_ACCOUNT: ("service-account-key-file", "service-account-signing-key-file"),
}


class Rotation(Procedure):
    @property
    def keys(self) -> ClusterKeys:
        return self.build.layout.keys

    def make_plan(self) -> Plan:
        self._refuse_conflicts()
        layout, wanted = self.build.layout, self.operation.keys
        restarts_etcd = "etcd" in self._authorities() and len(layout.etcd_members) < 3
        interrupts = restarts_etcd or len(layout.control_planes) < 2
        titles = [title for title in TITLES if title != RETIRE or wanted != [ENCRYPTION]]
        plan = Plan(steps=[Step(title=title, interrupts_api=interrupts and title != RENEW) for title in titles])
        if AUTHORITIES in wanted:
            plan.effects += self._effects_on_certificates()
        if SERVICE_ACCOUNT in wanted:
            plan.effects += self._effects_on_tokens(plan)
        if ENCRYPTION in wanted:
            plan.effects.append("Every Secret is encrypted again. The old key stays, only to read older snapshots.")
        return plan

    def stages(self, step: Step) -> Sequence[Stage]:
        if step.title == RENEW:
            return [
                Stage("Renewing Secrets", self._renew_secrets, HOSTS_TIMEOUT),
                Stage("Renewing the pods' tokens", self._renew_tokens, HOSTS_TIMEOUT),
                Stage("Letting pods read their tokens", self._let_pods_reload, timedelta(minutes=10)),
            ]
        wanted = self.operation.keys
        changes: dict[str, Callable[[ClusterKeys], ClusterKeys]] = {
            TRUST: lambda keys: keys.with_new_keys(
                self._authorities(), service_account=SERVICE_ACCOUNT in wanted, encryption=ENCRYPTION in wanted
            ),
            SWITCH: ClusterKeys.switched,
            RETIRE: ClusterKeys.without_old_keys,
        }
        stages = [
            Stage("Changing the keys", partial(self._change_keys, changes[step.title]), HOSTS_TIMEOUT),
            Stage("Bringing them to the hosts", self._await_hosts, HOSTS_TIMEOUT),
        ]
        if step.title == RETIRE:
            stages.append(Stage("Telling aggregated API servers", self._distrust, timedelta(minutes=10)))
        return stages

    def _authorities(self) -> list[Authority]:
        """An authority for etcd that the user supplied is not Moorage's to replace."""
        is_supplied = EtcdCluster.objects.filter(cluster=self.cluster).exclude(ca_certificate="").exists()
        names = cluster_keys.AUTHORITIES if AUTHORITIES in self.operation.keys else ()
        return [name for name in names if not (name == "etcd" and is_supplied)]

    def _refuse_conflicts(self) -> None:
        services = self.cluster.rke.services
        given = {*user_flags.of(services.kube_api), *user_flags.of(services.kube_controller)}
        for key in self.operation.keys:
            for flag in given.intersection(OVERRIDING_FLAGS.get(key, ())):
                raise Failed("KeyOverridden", f"Moorage cannot rotate {KEY_TITLES[key]}: extraArgs set --{flag}.")
        if begun := self.keys.rotation:  # as by the console that the cluster was adopted from
            parts = {AUTHORITIES: begun.authorities, SERVICE_ACCOUNT: begun.service_account_key}
            names = [key for key, value in {**parts, ENCRYPTION: begun.encryption_key_name}.items() if value]
            if names != self.operation.keys:
                raise Failed(
                    "Unfinished", f"A rotation of {', '.join(names)} was begun. Rotate just these to finish it."
                )

    def _effects_on_certificates(self) -> Iterator[str]:
        authority = x509.load_pem_x509_certificate(self.keys.authorities["kubernetes"].certificate.encode())
        yield from self._effects_on_kubeconfigs(
            last_issued_at__gt=authority.not_valid_before_utc + certificates.BACKDATE
        )
        yield (
            "Any client certificate that is issued before the second step stops working. "
            "Kubeconfigs that go through the console keep working, and so do pods."
        )
        if "etcd" not in self._authorities():
            yield "etcd's authority was supplied by you, and stays."

    def _effects_on_kubeconfigs(self, **issued: object) -> Iterator[str]:
        holders = [grant.title for model in grant_kinds for grant in model.of_cluster(self.cluster).filter(**issued)]
        if holders:
            yield f"These kubeconfigs stop working, and must be downloaded again: {_listed(holders)}."

    def _effects_on_tokens(self, plan: Plan) -> Iterator[str]:
        async def names(api: Api) -> list[str]:
            found: list[Any] = [secret.metadata async for secret in stale_objects.token_secrets(api)]
            return [f"{metadata.namespace}/{metadata.name}" for metadata in found]

        yield "Service-account tokens that are kept outside the cluster stop working. Pods get new ones as they run."
        if self.cluster.inherited.origin and AUTHORITIES not in self.operation.keys:  # its kubeconfigs hold tokens
            yield from self._effects_on_kubeconfigs(last_issued_at__isnull=False)
        try:
            if found := call_api(self.run, self.build.connection, names):
                yield f"These Secrets get a new token, so kubeconfigs made from them stop working: {_listed(found)}."
        except Retry as retry:
            plan.unrehearsed = retry.message

    def _change_keys(self, change: Callable[[ClusterKeys], ClusterKeys]) -> None:
        if change(self.keys) == self.keys:
            return
        self._require_health()
        self._await_hosts()
        self._store(change)
        self.wait("Bringing the keys to the hosts.")

    def _store(self, change: Callable[[ClusterKeys], ClusterKeys]) -> None:
        with writes.editing(None, self.cluster) as current:
            self.run.write(on=current, provider_secrets=change(ClusterKeys.of(current)).model_dump_json())
            wake(current)

    def _require_health(self) -> None:
        etcd, remedy = Etcd(self.build.nodes, self.build.etcd_release), "Bring that back, or delete its node."

        async def check() -> None:
            if down := (await etcd.close_after(etcd.read_members())).down:
                raise Unsafe(f"etcd is down on {', '.join(map(str, down))}. {remedy}")
            for host in self.build.layout.control_planes:
                if not await health.api_is_ready(self.build, host):
                    raise Unsafe(f"The API server is not ready on {host.name}. {remedy}")

        self.call(check)

    def _await_hosts(self) -> None:
        """A worker without power gets the keys of that moment when it comes back."""
        jobs = {job.node.name: job for job in self.build.jobs}
        needed = [node for node in self.build.nodes if not node.deleted_at and (node.serves or node.power == "on")]
        for node in needed:
            if node.halted:
                raise Failed("NodeFailed", f"{node} has failed. Retry it, or delete it. {node.outcome.message}")
        if behind := [node for node in needed if node.name not in jobs or not jobs[node.name].is_done]:
            updated = behind[0].condition("Updated")
            cause = f" {updated.message}" if updated.status is False else ""
            self.wait(f"Bringing the keys to {', '.join(node.name for node in behind[:10])}.{cause}")

    def _renew_secrets(self) -> None:
        async def renew(api: Api) -> int:
            if SERVICE_ACCOUNT in self.operation.keys:
                await stale_objects.reissue_tokens(api, self.keys)
            return await stale_objects.encrypt_secrets_again(api) if ENCRYPTION in self.operation.keys else 0

        self.run.write(in_progress("Renewing Secrets."))
        if count := call_api(self.run, self.build.connection, renew):
            assert self.plan.current
            self.plan.current.note = f"Encrypted {count} Secrets again"
        if self.operation.keys == [ENCRYPTION]:
            self._store(ClusterKeys.without_old_keys)

    def _renew_tokens(self) -> None:
        """A kubelet asks for new tokens when it starts, and otherwise only shortly before they expire."""
        old = {certificates.key_id(key) for key in self.keys.service_account_keys[1:]}
        slots = asyncio.Semaphore(20)

        async def has_old_tokens(job: HostJob) -> bool:
            async with slots:
                headers = (await job.installer.shell.run(TOKEN_HEADERS)).split()
            return not old.isdisjoint(map(stale_objects.key_id_in, headers))

        async def restart(job: HostJob) -> None:
            with suppress(Outcome):  # the next round reports a host that does not answer
                await job.installer.shell.run(RESTART_SETTLED_KUBELET)

        async def renew() -> list[str]:
            results = await asyncio.gather(*map(has_old_tokens, self.build.jobs))
            stale = [job for job, is_stale in zip(self.build.jobs, results, strict=True) if is_stale]
            await kubelets.in_batches(self.build, stale, restart)
            return [job.node.name for job in stale]

        self.run.write(in_progress("Renewing the pods' tokens."))
        if old and (names := self.call(renew)):
            self.wait(f"Pods on {', '.join(names[:10])} still have tokens of the old key.")

    def _let_pods_reload(self) -> None:
        assert self.progress.since
        if SERVICE_ACCOUNT in self.operation.keys and timezone.now() < self.progress.since + TOKEN_RELOAD_TIME:
            self.wait("Giving pods a minute to read their new tokens.")

    def _distrust(self) -> None:
        call_api(self.run, self.build.connection, partial(stale_objects.distrust_old_authorities, keys=self.keys))


def refresh_restored_objects(cluster: Cluster, run: Run) -> None:
    """A post-restore hook, since the snapshot may be from before a rotation."""
    keys = ClusterKeys.of(cluster) if cluster.uses_engine else None
    if not (keys and keys.has_been_rotated and cluster.connection):
        return
    call_api(run, cluster.connection, partial(stale_objects.distrust_old_authorities, keys=keys))
    try:
        call_api(run, cluster.connection, partial(stale_objects.reissue_tokens, keys=keys))
        if keys.other_encryption_keys:
            call_api(run, cluster.connection, stale_objects.encrypt_secrets_again)
    except Outcome as outcome:  # a webhook that has yet to start must not hold up the restore
        run.log(f"Restored Secrets may still be under earlier keys. Rotate the keys again. {outcome}", error=True)


def _listed(names: list[str]) -> str:
    more = f", and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    return ", ".join(sorted(names)[:MAX_NAMED]) + more
