"""get, describe, logs, export and completion."""

import subprocess

import pytest
import yaml

from tests.console.site.apply.helpers import manifest
from tests.support.console import CHECKOUT
from tests.support.templates import SMALL, use

from .helpers import labelled

pytestmark = pytest.mark.lab
PROJECTS = labelled(manifest("Project", "shop", displayName="Shop"), team="web"), manifest("Project", "blog")


def test_get_prints_tables_names_and_data(shell):
    shell.apply(*PROJECTS, flags="--wait")
    rows = [line.split()[:2] for line in shell.ok("get projects")]
    assert rows == [["NAME", "PHASE"], ["blog", "Active"], ["shop", "Active"]]
    assert shell.ok("get Project -l team=web -o name") == ["project/shop"]
    assert shell.ok("get project/shop -o wide --no-headers")[0].endswith("team=web")
    assert shell.json("get project shop")["spec"]["displayName"] == "Shop"
    listed = yaml.safe_load("\n".join(shell.ok("get projects --limit 1 -o yaml")))
    assert (listed["kind"], [item["metadata"]["name"] for item in listed["items"]]) == ("List", ["blog"])
    assert shell.ok("get project nope --ignore-not-found") == []
    assert shell.ok("get -f - -o name", stdin=PROJECTS[1]) == ["project/blog"]


@pytest.mark.usefixtures("stuck")
def test_a_part_is_named_with_its_parent_in_any_usual_way(shell):
    for words in ("nodes", "-n stuck nodes", "node all-1 -n stuck", "node stuck/all-1", "clusters/stuck/nodes/all-1/"):
        assert shell.ok(f"get {words} -o name") == ["node/stuck/all-1"], words


def test_output_is_in_utf_8_whatever_the_locale(shell):
    plain = shell.with_variables(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    assert "  +  displayName: Café" in plain.apply(manifest("Project", "cafe", displayName="Café"), flags="--diff")


def test_every_kind_can_be_listed(server, shell):
    root = shell.with_variables(MOORAGE_TOKEN=server.token("admin"))
    plurals = [line.split()[0] for line in root.ok("kinds")[1:]]
    assert {"clusters", "events", "fleetupdates", "quotarequests", "serviceaccounts"} < set(plurals)
    assert {"users:", "audit:", "controlplanes:"} < set(root.ok(f"get {','.join(plurals)} -A"))


@pytest.mark.usefixtures("stuck")
def test_describe_shows_conditions_and_events(shell, tenant):
    lines = shell.ok("describe cluster stuck")
    assert {"Name: stuck", "Conditions:", "Events:"} < set(lines)
    assert ["Normal", "Created", tenant, "Created"] in [line.split()[1:] for line in lines]


@pytest.mark.usefixtures("stuck")
def test_logs_prints_a_cluster_s_lines_or_a_node_s_and_follows_them(server, api, shell):
    uid = api.get("clusters/stuck/").json()["metadata"]["uid"]

    def log(node, text):
        with server.database() as database:
            columns = "subject_uid, created_at, source, text, is_error"
            database.execute(
                f"INSERT INTO core_logline ({columns}) VALUES (%s, now(), %s, %s, false)", (uid, node, text)
            )

    log("all-1", "Installing")
    log("", "Done \x1b[2J")
    assert shell.ok("logs stuck --tail 1")[0].endswith(" Done ?[2J")
    with shell.background("logs node/stuck/all-1 -f") as following:
        following.until("all-1 Installing")
        log("all-1", "Starting")
        following.until("all-1 Starting")
        assert (following.output.count("Installing"), "Done" in following.output) == (1, False)


def test_an_export_applies_again_with_no_drift_even_after_its_template_has_moved_on(shell):
    template = manifest("ClusterTemplate", "small", **SMALL, addOns={"metallb": {"preset": "metallb"}})
    lent, cluster = (
        manifest("NodeTemplate", "lent", driver="inventory"),
        manifest("Cluster", "a", template=use(workers=1)),
    )
    shell.apply(lent, template, cluster, manifest("ServiceAccount", "ci"), *PROJECTS)
    shell.apply(template.replace("renewCertificates: true", "renewCertificates: false"))
    for words, kind in (("", "ServiceAccount"), ("clustertemplate small", "ClusterTemplate"), ("clusters/a", "AddOn")):
        exported = "\n".join(shell.ok(f"export {words}"))
        assert f"kind: {kind}" in exported and shell.ok("diff -f -", stdin=exported) == []
    assert shell.json("get cluster a")["spec"]["template"]["revision"] == 1


def test_what_is_not_yours_does_not_exist(shell, member):
    shell.apply(*PROJECTS)
    assert member.ok("get projects") == []
    for command in ("get", "describe", "export", "delete", "wait", "lock"):
        member.fails(3, f"{command} project/shop")


def test_a_mistake_is_named_and_exits_with_2(shell):
    for line, message in {
        "gte clusters": "Did you mean 'get'?",
        "get clustrs": "Did you mean 'clusters'?",
        "get node a": "Name its cluster with -n",
        "get projects -n prod": "projects are not below one",
        "get project project/shop": "Write KIND NAME",
        "get project shop -l a=b": "leave out the names",
        "get projects -o json --no-headers": "only for a table",
        "delete projects": "take them all with --all",
        "wait events --all": "can only be shown",
        "export events": "can only be shown",
        "wait project shop --for redy": "Did you mean 'ready'?",
        "wait project shop --timeout 5min": "is no duration",
        "apply -f - --timeout 5m": "Add --wait",
        "drain project shop": "projects have no action 'drain'",
    }.items():
        assert message in shell.fails(2, line), line
    assert "--selector is empty" in shell.fails(2, "delete projects -l", "")


def test_bash_completes_commands_actions_kinds_and_names(shell):
    shell.apply(*PROJECTS)
    shell.write("bin/moorage", f'#!/bin/sh\nexec {CHECKOUT[0]} {CHECKOUT[1]} "$@"\n')
    (shell.folder / "bin/moorage").chmod(0o755)

    def completed(line, **variables):
        script = f"""eval "$(moorage completion bash)"; COMP_WORDS=(moorage {line}); COMP_CWORD={len(line.split())}
            _moorage_completion moorage; echo "${{COMPREPLY[@]}}" """
        environment = shell.variables | {"PATH": f"{shell.folder}/bin:/usr/bin:/bin"} | variables
        result = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True, check=True)
        return (result.stdout + result.stderr).split()

    assert completed("dra") == ["drain"]
    assert completed("get proj") == ["projects"]
    assert completed("lock project sh") == ["shop"]
    assert completed("get project sh", MOORAGE_TOKEN="moorage_wrong") == []
