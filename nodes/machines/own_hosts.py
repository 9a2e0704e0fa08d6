"""The life of a node that is a host of the user's own."""

import time

from django.db.models.functions import Now

from clusters.models import Cluster
from console.core.net import ssh
from console.core.outcomes import Failed, Wait
from console.core.reconcile.run import Run
from nodes.hostprep import ownership
from nodes.hostprep.setup import write_unless_edited
from nodes.models import Node
from nodes.ssh import keys
from nodes.ssh.shell import Shell

ENGINE_WAIT_SECONDS = 3


def sign_in(node: Node, run: Run) -> None:
    """Try each hop, and pin its host key."""
    with run.step("Initialized", "Signing in over SSH.", "Signed in over SSH."):
        _share_bastion_pin(node, run)
        hop = node.hop
        if lapse := keys.lapse(hop.certificate) or keys.lapse(hop.via.certificate if hop.via else ""):
            raise Failed("CertificateLapsed", lapse)

        async def host_keys() -> tuple[str, str]:
            with Shell(hop) as shell:
                session = await shell.session()
                return session.host_key, session.bastion.host_key if session.bastion else ""

        host_key, bastion_host_key = run.call(host_keys)
        before = node.pins
        write_unless_edited(node, run, host_key=host_key, bastion_host_key=bastion_host_key, **_login(hop))
    for title, fingerprint in node.pins:
        if (title, fingerprint) not in before:
            run.log(f"{title} pinned: {fingerprint}")


def needs_sign_in(node: Node) -> bool:
    """Before it is set up, and after an edit of how it is reached."""
    hop = node.hop
    has_moved = any(getattr(node, column) != value for column, value in _login(hop).items())
    is_unpinned = any(
        not each.host_key or each.fingerprint not in ("", ssh.fingerprint(each.host_key))
        for each in (hop, hop.via)
        if each
    )
    return has_moved or is_unpinned or not (node.condition("Initialized").status and node.condition("Saved").status)


def await_engine(node: Node) -> None:
    """A pass that began before the node was deleted would go on installing on the cleaned host. Later ones skip it."""
    passes = Cluster.objects.filter(pk=node.cluster_id, lease_until__gt=Now()).values_list("lease", flat=True)
    running, deadline = passes.first(), time.monotonic() + ENGINE_WAIT_SECONDS
    while running and running == passes.first():
        if time.monotonic() > deadline:
            raise Wait("InProgress", "Waiting for the work on the cluster's hosts to end.", seconds=1)
        time.sleep(0.1)


def clean(node: Node, run: Run) -> None:
    hop = node.unchecked_hop

    async def release() -> bool:
        with Shell(hop) as shell:
            return await ownership.release(shell, str(node.uid))

    with run.step("Removed", "Cleaning the host.", "The host is clean, and can join again."):
        was_ours = run.call(release)
    run.log("Cleaned the host" if was_ours else "Left the host alone, since it is no longer marked as this node's")


def _login(hop: ssh.Hop) -> dict[str, object]:
    return {"address": hop.address, "ssh_port": hop.port, "ssh_user": hop.user}


def _share_bastion_pin(node: Node, run: Run) -> None:
    """The first contact with a bastion is that of the cluster's first node behind it."""
    if (bastion := node.bastion) and not bastion.host_key:
        behind = {"custom_config__bastion__address": bastion.address, "custom_config__bastion__port": bastion.port}
        if other := node.cluster.nodes.filter(**behind).exclude(bastion_host_key="").first():
            write_unless_edited(node, run, bastion_host_key=other.bastion_host_key)
