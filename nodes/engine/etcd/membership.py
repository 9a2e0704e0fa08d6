"""Makes the next change of members. Each move reads etcd afresh, so it can be cut off anywhere and run again."""

from contextlib import suppress
from dataclasses import replace

from asgiref.sync import sync_to_async

from console.core.models import Event
from console.core.outcomes import Interrupted, Outcome, Wait
from console.core.resource import writes
from console.core.resource.queue import wake, wake_all
from console.core.values.conditions import BLOCKED, Condition
from nodes.engine.components import etcd as component
from nodes.engine.install.build import Build, Job
from nodes.models import EtcdCluster, Node
from nodes.models.membership import planned_members, seat_of
from nodes.ssh.shell import Shell
from nodes.values.etcd import policy
from nodes.values.etcd.members import Member, Members
from nodes.values.standing import Standing

from .control import Etcd

LOOK_AGAIN_SECONDS = 10
# The API server goes first and gracefully, so that it takes its address out of the `kubernetes` Service.
STOP = """
for unit in kube-controller-manager kube-scheduler kube-apiserver; do
    systemctl disable --now --quiet $unit 2>/dev/null || true
done
"""
STOP_ETCD = "systemctl disable --now --quiet etcd 2>/dev/null || true"


def change(build: Build) -> None:
    """After a pass over the hosts. Raises Wait for as long as there is more to do."""
    nodes = [node for node in build.nodes if node.is_member]
    has_strays = EtcdCluster.objects.filter(cluster=build.cluster, has_strays=True).exists()
    if not (has_strays or any(_is_on_the_move(_seat(build, node)) for node in nodes)):
        return
    _freeze_seeds(build)
    mover = Mover(build, nodes)
    moves = build.run.call(mover.make_moves)
    wake_all(EtcdCluster.objects.filter(cluster=build.cluster))
    if not moves or (moves[-1].verb == "join" and any(job.failure for job in build.jobs)):
        return  # the host's failure says more, and brings a back-off
    last = moves[-1]
    if last.verb == "blocked":
        build.run.write(Condition("Updating", False, BLOCKED, last.message))
        raise Wait(BLOCKED, last.message, LOOK_AGAIN_SECONDS)
    build.run.write(Condition("Updating", True, "InProgress", last.message))
    raise Wait("InProgress", last.message, LOOK_AGAIN_SECONDS if last.verb == "wait" else 0)


def _seat(build: Build, node: Node) -> policy.Seat:
    """The pass that has just ended knows more of a newcomer than the watcher does yet."""
    seat, job = seat_of(node), next((job for job in build.jobs if job.node is node), None)
    if job and job.failure:
        return replace(seat, is_up=False)
    if job and seat.standing.is_to_join:
        return replace(seat, is_up=job.is_done and (seat.is_up or not node.has_been_ready))
    return seat


def _is_on_the_move(seat: policy.Seat) -> bool:
    return seat.standing.may_be_in_etcd if seat.is_leaving else seat.standing.is_to_join and seat.is_up


def _freeze_seeds(build: Build) -> None:
    """A founder's unit lists the founders, and must not change, and so restart, as others come and go."""
    for node in build.nodes:
        if node.etcd and node.serves and not node.etcd_seed:
            build.run.write(on=node, etcd_seed=component.founding_seed(build.layout))


class Mover:
    def __init__(self, build: Build, nodes: list[Node]) -> None:
        self.build, self.nodes = build, {node.name: node for node in nodes}
        self.etcd, self.planned = Etcd(nodes, build.release), planned_members(build.cluster)
        self.hops = {node.name: node.hop for node in nodes}
        self.jobs = {job.node.name: job for job in build.jobs}

    async def make_moves(self) -> list[policy.Move]:
        """Joins follow each other at once, so that the API servers restart once for them all."""
        made: list[policy.Move] = []
        try:
            while not made or made[-1].verb == "join":
                members = await self.etcd.survey()
                move = self._next(members)
                if move is None or (made and move.verb != "join"):
                    break
                await self._make(move, members)
                made.append(move)
        finally:
            self.etcd.close()
            self.build.close()
        return made

    def _next(self, members: Members) -> policy.Move | None:
        move = policy.next_move([_seat(self.build, node) for node in self.nodes.values()], members, self.planned)
        behind = [job.node for job in self.build.jobs if job.node.control_plane and job.node.serves and not job.is_done]
        if move and move.verb == "leave" and behind:
            return policy.Move("blocked", f"{move.seat} stays until {behind[0]} has been pointed away from it.")
        return move

    async def _make(self, move: policy.Move, members: Members) -> None:
        node = self.nodes[move.seat.name] if move.seat else None
        if move.verb == "evict" and move.member:
            await self._remove(move.member, members)
        elif move.verb == "join" and node:
            await self.build.on_each([self.jobs[node.name]], lambda job: self._join(job, members))
        elif move.verb == "retire" and node:
            await self._stand(node, Standing.RETIRING)
        elif move.verb == "leave" and node:
            await self._on_host(node, STOP)
            if move.member:
                await self._remove(move.member, members)
            await self._on_host(node, STOP_ETCD)
            await self._stand(node, Standing.LEFT)

    async def _join(self, job: Job, members: Members) -> None:
        node, ctl = job.node, self.etcd.ctl
        await self._stand(node, Standing.JOINING)
        if node.etcd:
            if not members.at(node.internal_address):
                # What an earlier try left belongs to a member that etcd no longer has.
                await job.installer.shell.run(f"{STOP_ETCD}\nrm -rf {component.DATA}/member")
                url = component.peer_url(node.internal_address)
                await ctl.run("member", "add", node.name, "--learner", f"--peer-urls={url}")
                await self.build.log("Added to etcd as a learner", job)
                members = await ctl.members()
            own = members.at(node.internal_address)
            assert own
            if own.is_learner:
                await self._start_learner(job, members)
                await ctl.run("member", "promote", own.id)
                await self.build.log("Promoted to a voting member of etcd", job)
        await self._stand(node, Standing.SERVING)

    async def _start_learner(self, job: Job, members: Members) -> None:
        peers = {member.name or job.node.name: member.address for member in members.all}
        seed = component.joining_seed(peers)
        await sync_to_async(self.build.run.write)(on=job.node, etcd_seed=seed)
        unit = component.etcd(self.build.layout, replace(job.host, etcd_seed=seed))
        await job.installer.copy(list(unit.binaries))
        await job.installer.install([unit], self.build.layout.keys)
        await sync_to_async(self.build.run.write)(on=job.node, applied=job.node.applied | {unit.unit: unit.digest})

    async def _remove(self, member: Member, members: Members) -> None:
        heir = next(each for each in members.voters if each.is_healthy and each != member)
        if member.is_leader:  # or writes would stall for an election
            await self.etcd.ctl.run("move-leader", heir.id, at=member.address)
        await self.etcd.ctl.run("member", "remove", member.id, at=heir.address)
        await self.build.log(f"Removed {member} from etcd")

    async def _on_host(self, node: Node, script: str) -> None:
        """A host that is away cannot be told, and etcd will not take it back."""
        if node.kubelet_is_ready:
            with suppress(Outcome), Shell(self.hops[node.name]) as shell:
                await shell.run(script)

    @sync_to_async
    def _stand(self, node: Node, standing: Standing) -> None:
        with writes.exclusively(node):
            # A node that was deleted while it waited has seen that it has nothing to leave.
            if standing is Standing.JOINING and not Node.objects.filter(pk=node.pk, deleted_at=None).exists():
                raise Interrupted
            self.build.run.write(on=node, standing=standing)
            if standing in (Standing.SERVING, Standing.LEFT):
                verb = "Joined" if standing is Standing.SERVING else "Left"
                Event.record(node, f"{verb}ControlPlane", f"{verb} {policy.part_of(seat_of(node))}")
        wake(node)
