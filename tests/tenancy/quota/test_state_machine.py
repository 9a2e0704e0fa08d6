"""Seeded runs of create, resize, move, emigrate and delete, beside a plain model that says what must be accepted."""

import copy
import random
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction

import pytest

from console.core.outcomes import Retry
from console.core.reconcile import loop
from console.core.values.conditions import Condition
from tenancy.models import Namespace, NsEmigration, Project
from tenancy.models.emigrations import ENDED, STAGES
from tenancy.quota import ledger
from tenancy.values import amounts
from tests.tenancy.conftest import work

pytestmark = pytest.mark.slow

CLUSTERS, RESOURCES = ("prod", "test"), ("cpu", "pods")


@dataclass
class Model:
    #: By name: the parent or the project, and {cluster: {resource: amount}}.
    projects: dict = field(default_factory=dict)
    namespaces: dict = field(default_factory=dict)
    #: By namespace: the destination, in which it holds room as well.
    moves: dict = field(default_factory=dict)

    def shares(self, project):
        own = [limits for owner, limits in (*self.projects.values(), *self.namespaces.values()) if owner == project]
        return own + [self.namespaces[name][1] for name, destination in self.moves.items() if destination == project]

    def ancestry(self, project):
        ancestry = []
        while project and project not in ancestry:
            ancestry.append(project)
            project = self.projects[project][0]
        return None if project else ancestry

    def is_valid(self):
        for name, (_, limits) in self.projects.items():
            shares = self.shares(name)
            if self.ancestry(name) is None or any(share.keys() - limits.keys() for share in shares):
                return False
            for cluster, hard in limits.items():
                parts = [share[cluster] for share in shares if cluster in share]
                if any(hard.keys() - part.keys() for part in parts):
                    return False
                if any(sum(part[resource] for part in parts) > limit for resource, limit in hard.items()):
                    return False
        return True


class Machine:
    def __init__(self, person, seed):
        self.person, self.random, self.model = person, random.Random(seed), Model()
        self.count, self.outcomes, self.must_fail = 0, Counter(), set()

    def step(self):
        rules = [self.create_project] * 3
        if self.model.projects:
            rules += [self.create_namespace] * 4 + [self.resize_project, self.move_project] * 2 + [self.delete_project]
        if self.model.namespaces:
            rules += [self.resize_namespace, self.emigrate, self.emigrate, self.delete_namespace, self.consume]
        rules += [self.advance] * 6 * bool(self.model.moves)
        rule, wanted = self.random.choice(rules), copy.deepcopy(self.model)
        self.count += 1
        if outcome := rule(wanted):
            answer, is_free = outcome
            assert answer.status_code in (200, 201, 202, 400, 409), answer.text
            is_accepted = answer.status_code < 300
            assert is_accepted == (is_free and wanted.is_valid()), (rule.__name__, answer.text, self.model, wanted)
            self.outcomes[rule.__name__, is_accepted] += 1
            self.model = wanted if is_accepted else self.model
        self.check()

    def create_project(self, wanted):
        name, parent = f"p{self.count}", self.pick(self.model.projects, None)
        wanted.projects[name] = (parent, limits := self.limits(parent))
        return self.person.try_create("projects/", name, parentProjectName=parent, clusters=spec(limits)), True

    def resize_project(self, wanted):
        parent, _ = wanted.projects[name := self.pick(self.model.projects)]
        wanted.projects[name] = (parent, limits := self.limits(parent))
        body = {"metadata": {"name": name}, "spec": {"parentProjectName": parent, "clusters": spec(limits)}}
        return self.person.api("PUT", f"projects/{name}/", body), True

    def move_project(self, wanted):
        name, parent = self.pick(self.model.projects), self.pick(self.model.projects, None)
        wanted.projects[name] = (parent, wanted.projects[name][1])
        return self.person.patch(f"projects/{name}/", parentProjectName=parent), True

    def delete_project(self, wanted):
        name = self.pick(self.model.projects)
        deleted = {each for each in self.model.projects if name in self.model.ancestry(each)}
        wanted.projects = {each: value for each, value in wanted.projects.items() if each not in deleted}
        wanted.namespaces = {each: value for each, value in wanted.namespaces.items() if value[0] not in deleted}
        involved = {*self.model.moves.values(), *(self.model.namespaces[each][0] for each in self.model.moves)}
        return self.person.api("DELETE", f"projects/{name}/"), not deleted & involved

    def create_namespace(self, wanted):
        name, project, cluster = f"n{self.count}", self.pick(self.model.projects), self.random.choice(CLUSTERS)
        wanted.namespaces[name] = (project, {cluster: (hard := self.hard(project, cluster))})
        return self.person.try_create(
            f"projects/{project}/namespaces/", name, clusterName=cluster, hard=sent(hard)
        ), True

    def resize_namespace(self, wanted):
        project, [cluster] = wanted.namespaces[name := self.pick(self.model.namespaces)]
        wanted.namespaces[name] = (project, {cluster: (hard := self.hard(project, cluster))})
        Namespace.objects.filter(name=name).update(used={})
        ledger.recount_consumed(Namespace.objects.filter(name=name).values_list("project", flat=True))
        patch = dict.fromkeys(RESOURCES) | sent(hard)
        return self.person.patch(f"projects/{project}/namespaces/{name}/", hard=patch), name not in self.model.moves

    def delete_namespace(self, wanted):
        project, _ = wanted.namespaces.pop(name := self.pick(self.model.namespaces))
        return self.person.api("DELETE", f"projects/{project}/namespaces/{name}/"), name not in self.model.moves

    def consume(self, _):
        """As the watcher does."""
        record = Namespace.objects.filter(name=self.pick(self.model.namespaces), deleted_at=None).latest("created_at")
        Namespace.objects.filter(pk=record.pk).update(used=record.hard)
        ledger.recount_consumed([record.project_id])

    def emigrate(self, wanted):
        project, _ = wanted.namespaces[name := self.pick(self.model.namespaces)]
        wanted.moves[name] = destination = self.pick(self.model.projects)
        is_free = name not in self.model.moves and destination != project
        if is_free:
            self.reconcile(Namespace.objects.filter(name=name))
            self.must_fail = self.must_fail - {name} | ({name} if self.random.random() < 0.3 else set())
        spec = {"namespace": name, "destination": destination}
        return self.person.try_create(f"projects/{project}/nsemigrations/", f"e{self.count}", **spec), is_free

    def advance(self, _):
        """One stage of one emigration, so that other changes fall between its stages."""
        move = NsEmigration.objects.exclude(stage__in=ENDED).get(source_name=(name := self.pick(self.model.moves)))
        while True:
            self.reconcile(NsEmigration.objects.filter(pk=move.pk))
            move.refresh_from_db()
            if move.stage in STAGES[:4] and not move.failure:
                return self.reconcile(Namespace.objects.filter(name=name))
            # From here on it holds room in one project only.
            self.reconcile(Namespace.objects.filter(name=name))
            if move.stage in ENDED:
                break
        destination = self.model.moves.pop(name)
        assert move.stage == ("Failed" if name in self.must_fail else "Finished")
        self.outcomes[move.stage] += 1
        if move.stage == "Finished":
            self.model.namespaces[name] = (destination, self.model.namespaces[name][1])

    def reconcile_namespace(self, record, run):
        if record.name in self.must_fail and NsEmigration.objects.filter(arrival=record).exists():
            raise Retry("ConflictProject", "Another project holds it.")
        run.write(Condition("Ready", True, "Available"))

    def reconcile(self, rows):
        rows.update(due_at="2000-01-01T00:00Z")
        for uid in list(rows.values_list("pk", flat=True)):
            loop.reconcile(rows.model, uid)

    def check(self):
        projects = {each.pk: each for each in Project.objects.all()}
        deleted = {uid for uid, each in projects.items() if any(projects[above].deleted_at for above in each.lineage)}
        alive = {each.name: each for uid, each in projects.items() if uid not in deleted}
        records = list(Namespace.objects.filter(deleted_at=None, detached=False).exclude(project__in=deleted))
        assert alive.keys() == self.model.projects.keys()
        settled = {(each.name, projects[each.project_id].name) for each in records if each.name not in self.model.moves}
        assert settled == {
            (name, at) for name, (at, _) in self.model.namespaces.items() if name not in self.model.moves
        }
        for name, project in alive.items():
            assert [projects[uid].name for uid in reversed(project.lineage)] == self.model.ancestry(name)
            assert total([exact(project.limits)]) == total([self.model.projects[name][1]])
            assert total([exact(project.allocated)]) == total(self.model.shares(name)), name
            below = (each for each in records if project.pk in projects[each.project_id].lineage)
            assert total([exact(project.consumed)]) == total(exact({each.cluster_name: each.used}) for each in below)

    def pick(self, names, *others):
        return self.random.choice([*sorted(names), *others])

    def limits(self, parent):
        offered = self.model.projects[parent][1] if parent and self.random.random() < 0.9 else CLUSTERS
        return {cluster: self.hard(parent, cluster) for cluster in offered if self.random.random() < 0.9}

    def hard(self, project, cluster):
        """Mostly near what the project has, so that both answers are common."""
        above = self.model.projects[project][1].get(cluster, {}) if project else {}
        hard = {}
        for resource in RESOURCES:
            if self.random.random() < (0.95 if resource in above or not project else 0.5):
                size = above.get(resource, 60) * Fraction(self.random.randint(0, 7), 10)
                hard[resource] = round(size, 3) if resource == "cpu" else Fraction(int(size))
        return hard


def sent(hard):
    return {resource: float(amount) for resource, amount in hard.items()}


def spec(limits):
    return {cluster: {"hard": sent(hard)} for cluster, hard in limits.items()}


def exact(limits):
    return {
        cluster: {name: Fraction(amounts.parse(text), amounts.ONE) for name, text in hard.items()}
        for cluster, hard in limits.items()
    }


def total(parts):
    sums = Counter()
    for part in parts:
        sums.update({(cluster, name): amount for cluster, hard in part.items() for name, amount in hard.items()})
    return +sums


def run_steps(teams, monkeypatch, seed, steps):
    """Checks every invariant after each step, and returns how often each rule was accepted and refused."""
    machine = Machine(teams.admin, seed)
    monkeypatch.setitem(loop._reconcilers, Namespace, machine.reconcile_namespace)
    for _ in range(steps):
        machine.step()
    while machine.model.moves:
        machine.advance(None)
    work()
    machine.check()
    assert not Project.objects.exclude(deleted_at=None).exists()
    return machine.outcomes


def test_every_invariant_holds_in_a_short_run(teams, monkeypatch):
    outcomes = run_steps(teams, monkeypatch, seed=1, steps=25)
    assert outcomes["emigrate", True] and outcomes["emigrate", False] and outcomes["Finished"], outcomes


@pytest.mark.parametrize(
    ("seed", "steps"), [(1, 200), *(pytest.param(seed, 500, marks=pytest.mark.long) for seed in (2, 3))]
)
def test_every_invariant_holds_in_a_run_that_covers_every_rule(teams, monkeypatch, seed, steps):
    outcomes = run_steps(teams, monkeypatch, seed, steps)
    for rule in (
        "create_project",
        "resize_project",
        "move_project",
        "create_namespace",
        "resize_namespace",
        "emigrate",
    ):
        assert outcomes[rule, True] and outcomes[rule, False], outcomes
    assert outcomes["Finished"] and outcomes["Failed"], outcomes
