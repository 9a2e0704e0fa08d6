"""apply, diff, delete and wait."""

import json
import re

import pytest

from tests.console.site.apply.helpers import manifest
from tests.support.console import ALL_ROLES
from tests.support.templates import SMALL, use
from tests.support.world import new_key

from .helpers import labelled

pytestmark = pytest.mark.lab
SHOP, BLOG = manifest("Project", "shop", displayName="Shop"), manifest("Project", "blog")
LENT = manifest("NodeTemplate", "lent", driver="inventory")
#: It ends where the value goes.
MAP = "apiVersion: moorage.io/v1\nkind: ConfigMap\nmetadata: {name: map}\ndata:\n  a: "


def test_diff_exits_with_1_until_the_file_is_applied_and_again_after_an_edit(shell, api):
    shell.write("team.yaml", SHOP)
    assert shell.run("diff -f team.yaml").returncode == 1
    assert shell.ok("apply -f team.yaml --dry-run") == ["Project shop would be created"]
    assert shell.ok("apply -f team.yaml -o name") == ["project/shop"]
    assert (shell.ok("diff -f team.yaml"), shell.ok("apply -f team.yaml")) == ([], ["Project shop unchanged"])
    api.patch("projects/shop/", json={"spec": {"displayName": "By hand"}}).raise_for_status()
    drift = shell.run("diff -f team.yaml")
    assert drift.returncode == 1 and "  -  displayName: By hand\n  +  displayName: Shop\n" in drift.stdout


def test_a_fault_is_traced_to_its_file_and_line_and_is_never_taken_for_drift(shell):
    shell.write("site/a.yaml", SHOP)
    shell.write(
        "site/b.json", json.dumps({"apiVersion": "moorage.io/v1", "kind": "Project", "metadata": {"name": "b"}})
    )
    shell.write("site/more/c.yml", manifest("Project", "blog", displayNam="Blog"))
    shell.write("site/README.md", "Not a manifest")
    for command, code in (("apply", 1), ("diff", 2)):
        assert "site/more/c.yml:7: error: spec.displayNam" in shell.fails(code, f"{command} -f site")
    assert shell.ok("get projects") == []
    assert "Cannot read nope.yaml" in shell.fails(2, "apply -f nope.yaml")


def test_each_write_names_its_console_and_a_read_does_not(server, tenant, shell):
    named = f"Console: {server.url} (MOORAGE_SERVER), as {tenant} in the tenant {tenant}"
    for line, is_write in (("apply -f -", True), ("get projects", False), ("lock project shop", True)):
        assert (shell.run(line, stdin=SHOP).stderr.splitlines() == [named]) == is_write, line
    assert shell.run("delete project shop").stderr.startswith(named)
    assert shell.fails(3, "kubeconfig nope").startswith(named)


def test_a_write_without_the_right_exits_with_4(shell, member):
    for command in ("apply", "diff"):
        member.fails(4, f"{command} -f -", stdin=LENT)
    assert shell.ok("get nodetemplates") == []


def test_pruning_is_listed_first_and_wait_sees_it_through(shell):
    cluster = (
        manifest("Cluster", "a", rkeConfig={}),
        manifest("NodePool", "p", "a", nodeTemplateName="lent", **ALL_ROLES),
    )
    shell.apply(SHOP, LENT, *cluster, flags="--set site")
    refusal = shell.fails(1, "apply -f - --set site --prune", stdin=SHOP)
    assert "\nerror: --allow-delete: Pruning would delete cluster/a." in refusal
    flags = "-f - --set site --prune --allow-delete cluster/a"
    drift = shell.run(f"diff {flags}", stdin=SHOP)
    assert (drift.returncode, "Cluster a would be pruned" in drift.stdout) == (1, True)
    result = shell.run(f"apply {flags} --wait", stdin=SHOP)
    assert (result.returncode, result.stderr.splitlines()[1:3]) == (0, ["Pruning:", "  NodePool a/p"]), result.stderr
    assert shell.ok("get projects,clusters,nodetemplates -o name") == ["project/shop"]
    assert shell.ok(f"diff {flags}", stdin=SHOP) == []


def test_wait_also_waits_for_the_pools_that_a_template_gives(shell):
    text = LENT + manifest("ClusterTemplate", "small", **SMALL) + manifest("Cluster", "a", template=use())
    still_pending = shell.fails(6, "apply -f - --wait --timeout 0", stdin=text).partition("Timed out")[2]
    assert re.findall(r"(?:cluster|nodepool)/[\w/]+", still_pending) == [
        "cluster/a",
        "nodepool/a/control",
        "nodepool/a/web",
    ]


def test_pruning_refuses_an_empty_file_even_beside_others(shell):
    shell.write("site/shop.yaml", SHOP)
    shell.write("site/blog.yaml", BLOG)
    shell.ok("apply -f site --set site")
    shell.write("site/blog.yaml", "# The generator failed.\n")
    assert "site/blog.yaml holds no object" in shell.fails(1, "apply -f site --set site --prune")
    assert "no object" in shell.fails(1, "apply -f - --set site --prune", stdin="")
    assert len(shell.ok("get projects -o name")) == 2


def test_secrets_come_from_the_environment_and_from_files_and_are_never_printed(shell, api):
    key, text = new_key(), 'a: "b"\n---\nhunter22 #'
    credential = manifest("CloudCredential", "ops", driver="ssh", config={"sshKey": "KEY"})
    shell.write("site/ops.yaml", credential.replace("KEY", "!file keys/ops"))
    shell.write("site/keys/ops", key.replace("\n", "\r\n"))
    shell.write("site/map.yaml", MAP, "!env TEXT")
    assert "site/map.yaml:5: The environment variable TEXT is not set" in shell.fails(2, "apply -f site")
    assert "TEXT is empty" in shell.with_variables(TEXT="").fails(2, "apply -f site")
    pipeline = shell.with_variables(TEXT=text)
    shown = [pipeline.run(line) for line in ("diff -f site", "apply -f site --dry-run -o json", "apply -f site --diff")]
    assert [result.returncode for result in shown] == [1, 0, 0]
    assert not any(secret in result.stdout + result.stderr for result in shown for secret in ("hunter22", key[40:70]))
    assert api.get("configmaps/map/").json()["data"] == {"a": text}
    assert pipeline.ok("diff -f site") == []
    rotated = shell.with_variables(TEXT="another one").run("diff -f site")
    assert (rotated.returncode, "hunter22" in rotated.stdout, "another" in rotated.stdout) == (1, False, False)
    shell.write("site/keys/ops", new_key())
    assert "CloudCredential ops would change" in pipeline.run("diff -f site").stdout
    assert shell.ok("delete -f site") == ["cloudcredential/ops deleted", "configmap/map deleted"]


def test_the_console_never_reads_its_own_variables_or_files_for_a_caller(api):
    for tag in ("!env MOORAGE_PORT", "!file console.log"):
        answer = api.post("apply/", content=MAP + tag)
        assert (answer.status_code, "holds a tag" in answer.json()["detail"]) == (400, True), answer.text


def test_delete_takes_all_or_nothing_and_returns_once_they_are_gone(shell):
    shell.apply(labelled(SHOP, team="web"), BLOG)
    shell.fails(3, "delete project shop blgo")
    assert shell.ok("delete projects --all --dry-run") == [f"project/{n} would be deleted" for n in ("blog", "shop")]
    assert shell.ok("delete projects -l team=web") == ["project/shop deleted"]
    assert shell.ok("get projects -o name") == ["project/blog"]
    assert shell.ok("delete project shop --ignore-not-found") == []
    assert shell.ok("wait project shop --for delete") == ["project/shop is gone"]


@pytest.mark.usefixtures("stuck")
def test_wait_shows_progress_and_tells_a_timeout_from_a_deletion(shell, api):
    assert shell.ok("wait cluster stuck --for phase=Waiting") == ["cluster/stuck has phase=Waiting"]
    assert "cluster/stuck: Waiting." in shell.fails(6, "wait cluster stuck --timeout 0.5s")
    shell.fails(3, "wait clusters -l env=none")
    assert "Did you mean 'Ready'?" in shell.fails(2, "wait cluster stuck --for phase=Redy")
    assert "Did you mean 'Ready'?" in shell.fails(1, "get clusters --phase Redy")
    with shell.background("wait cluster/stuck") as waiting:
        waiting.until("cluster/stuck: Waiting.")
        api.delete("clusters/stuck/").raise_for_status()
        assert (waiting.process.wait(60), "deleted." in waiting.output) == (1, True)
