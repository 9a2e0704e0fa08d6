import re
from typing import get_args

import pytest

from clusters.models import Cluster
from clusters.values.rke import RKEConfig
from console.core.formats import yaml
from console.core.values.secrets import unpack
from console.site.apply.documents import Options, Report
from console.site.apply.readers import detect
from console.site.apply.readers.rke.keys import TOP
from console.site.apply.readers.schema import Section
from nodes.models import AddOn, Node
from tests.console.site.apply.helpers import assert_problems, by_api, by_command, post, sample
from tests.support.foreign import public
from tests.support.world import new_key

NODE = "nodes:\n- address: 192.0.2.1\n  user: ops\n  role: [etcd, controlplane, worker]\n"
SECOND = "- address: 192.0.2.2\n  user: ops\n  role: [worker]\n"
CONFIG_MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: greeting}\ndata: {text: '{{ hello }}'}\n"


def preview(world, key, text):
    answer = post(world.admin, text, dryRun=True, **key)
    assert answer.status_code == 200, answer.text
    return {each["object"]["metadata"]["name"]: each["object"]["spec"] for each in answer.json()["items"]}


def leaves(section=TOP, path=()):
    for name, rule in section.keys.items():
        if not isinstance(rule, Section):
            yield (*path, name), rule
        elif not rule.alias_of:
            yield from leaves(rule, (*path, name, 0) if rule.is_list else (*path, name))


def with_value(path, value):
    [data] = yaml.load_all(NODE, "")
    data |= {"private_registries": [{"url": "a.example", "user": "u", "password": "p"}]}
    data |= {"bastion_host": {"address": "192.0.2.9", "user": "ops"}}
    inner = data
    for step in path[:-1]:
        inner = inner[step] if step == 0 else inner.setdefault(step, {})
    inner[path[-1]] = value
    return yaml.dump(data)


def read(text):
    report = Report()
    documents = detect.read(text.encode(), Options(ssh_credential="ops"), report)
    return [each.data for each in documents], report.errors + report.warnings


@pytest.mark.slow
def test_each_key_takes_effect_or_is_reported_with_its_line():
    plain, problems = read(with_value(["addons"], ""))
    assert problems == []
    for path, _ in leaves():
        documents, problems = read(with_value(path, "77"))
        assert any(each.line for each in problems) or documents != plain, path


def test_each_target_is_a_field_of_the_config():
    for target in filter(None, (getattr(rule, "target", "") for _, rule in leaves())):
        model = RKEConfig
        for name in target.partition(".nodeDrainInput")[0].split(".")[1:]:  # which has its own check
            [field] = [each for each in model.model_fields.values() if each.alias == name]
            model = next(iter(get_args(field.annotation)), field.annotation)


def test_a_file_in_the_newest_spelling_is_applied(world, key):
    text = f"""{NODE}  ssh_cert: ""
cluster_name: prod
kubernetes_version: v1.33.4-rancher1-1
authentication: {{strategy: x509, sans: [api.example.org, 192.0.2.200]}}
authorization: {{mode: rbac}}
network: {{plugin: calico}}
ingress: {{provider: nginx}}
monitoring: {{provider: metrics-server}}
private_registries:
- {{url: registry.example.org, user: ci, password: "${{a}}b"}}
upgrade_strategy:
  max_unavailable_worker: 20%
  max_unavailable_controlplane: "1"
  drain: true
  node_drain_input: {{ignore_daemonsets: true, grace_period: -1, timeout: 90}}
services:
  etcd:
    backup_config: {{enabled: true, interval_hours: "6", retention: 20}}
    extra_args: {{election-timeout: 5000}}
  kube-api:
    service_node_port_range: 20000-22767
    always_pull_images: true
    audit_log: {{enabled: true, configuration: {{max_age: 6}}}}
    secrets_encryption_config: {{enabled: true}}
  kubelet:
    extra_env: ["GODEBUG=x=1"]
    extra_args_array: {{v: ["2"]}}
addons_include: [https://example.org/manifests/Dashboard.yaml]
addons: |-
  {CONFIG_MAP.replace(chr(10), chr(10) + "  ")}
"""
    outcome = by_api(world.admin, text, **key)
    assert list(outcome.actions) == ["prod", "192.0.2.1", "ingress", "metrics-server", "addons", "dashboard"]
    assert_problems(outcome.warnings, (11, "Traefik"))
    config = world.admin.get("clusters/prod/")["spec"]["rkeConfig"]
    api, strategy = config["services"]["kubeAPI"], config["upgradeStrategy"]
    assert api["sans"] == ["api.example.org", "192.0.2.200"]
    assert api["extraArgs"] == {
        "service-node-port-range": "20000-22767",
        "enable-admission-plugins": "NodeRestriction,AlwaysPullImages",
    }
    assert (api["auditLog"]["enabled"], api["auditLog"]["maxAge"]) == (True, 6)
    assert (strategy["maxUnavailable"], strategy["drain"], strategy["nodeDrainInput"]["timeout"]) == ("20%", True, 90)
    assert config["services"]["etcd"]["backupConfig"]["intervalHours"] == 6
    assert config["services"]["kubelet"]["extraArgs"] == {"v": "2"}
    assert AddOn.objects.get(name="addons").manifest == CONFIG_MAP
    assert set(by_api(world.admin, text, **key).actions.values()) == {"unchanged"}


def test_old_snapshot_settings_become_a_schedule(world, key):
    specs = preview(world, key, f"{NODE}services:\n  etcd: {{snapshot: true, creation: 6h, retention: 24h0m}}")
    backups = specs["local"]["rkeConfig"]["services"]["etcd"]["backupConfig"]
    assert (backups["enabled"], backups["intervalHours"], backups["retention"]) == (True, 6, 4)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text.rstrip(),
        lambda text: re.sub(r"(?m)$", "  # a remark", text),
        lambda text: re.sub(r": (\d+)\b(?![.])", r': "\1"', text),
        lambda text: text + "dns:\nmonitoring: {}\naddons: ''\nsystem_images: {etcd: ''}\nssh_agent_auth: false\n...\n",
        lambda text: text.replace("kube-api", "kube_api").replace("nodes:", "Nodes:").replace("etcd]", "Etcd]"),
        lambda text: text.replace('["worker"]', "worker"),
    ],
    ids=["CRLF", "mark", "comments", "quotes", "empty", "case", "one role"],
)
@pytest.mark.slow
def test_the_formatting_of_a_file_makes_no_difference(world, key, saved):
    text = sample("cluster-edited.yml")
    assert saved(text) != text
    assert preview(world, key, saved(text)) == preview(world, key, text)
    clean, other = (by_api(world.admin, each, dryRun=True, **key).warnings for each in (text, saved(text)))
    assert other == clean


@pytest.mark.parametrize(
    ("added", "line", "words"),
    [
        ("  hostname_overide: a", 5, "Did you mean 'hostname_override'?"),
        ("cluster_name: Büro_1.a", 5, "named 'buro-1-a'"),
        ("servises: {}", 5, "Did you mean 'services'?"),
        ("services:\n  cluster_domain: a.b", 6, "belongs under `services.kubelet`"),
        ("services:\n  kubernetes_version: v1.33.4", 6, "belongs at the top"),
        ("  addons: x", 5, "belongs at the top"),
        ("cloud_provider: {name: aws}", 5, "cloud providers"),
        ("addons_include: [./a.yaml]", 5, "only `apply --local` opens files"),
        (SECOND.replace("worker", "etcd"), 1, "2 etcd nodes"),
    ],
)
def test_a_warning_has_its_line(world, key, added, line, words):
    outcome = by_api(world.admin, NODE + added, dryRun=True, **key)
    assert outcome.errors == []
    assert_problems(outcome.warnings, (line, words))


@pytest.mark.parametrize(
    ("added", "line", "words"),
    [
        ("- address: {{ worker_ip }}", 5, "template"),
        ('- address: "{{ worker_ip }}"', 5, "template"),
        ("- address: ${worker_ip}", 5, "template"),
        ("- address: <your-ip>", 5, "template"),
        ("{% for host in workers %}\n- address: a\n{% endfor %}", 5, "template"),
        ("%{ for ip in workers ~}\n- address: a\n%{ endfor ~}", 5, "template"),
        ("cluster_name: $NAME", 5, "template"),
        ("cluster_name: %NAME%", 5, "The blank is %NAME%."),
        ('cluster_name: "%NAME%"', 5, "The blank is %NAME%."),
        ("cluster_name: prod-%ENV%", 5, "The blank is %ENV%."),
        ("cluster_name: __NAME__", 5, "The blank is __NAME__."),
        ("cluster_name: {{ name }}", 5, "The blank is {{ name }}."),
        ("cluster_name: a\ncluster_name: b", 6, "'cluster_name' is here, and on line 5"),
        ("  port: many", 5, "integer"),
        ("  labels: {'a b': c}", 5, "a b"),
        ("  taints: [{key: a, effect: Never}]", 5, "NoSchedule"),
        ("- {address: 192.0.2.2, role: [worker]}", 5, "needs `user`"),
        ("- {address: 192.0.2.1, user: ops, role: [worker]}", 5, "also on line 2"),
        ("- {address: 192.0.2.1, hostname_override: b, user: ops, role: [worker]}", 5, "192.0.2.1"),
        ("network: {plugin: weave}", 5, "flannel"),
        ("network: {plugin: canal}\nnetwork_plugin: calico", 6, "different value on line 5"),
        ("authentication: {strategy: x509|webhook}", 5, "x509"),
        ("services:\n  etcd:\n    external_urls: [https://a]", 7, "its own etcd"),
        ("services: [kubelet]", 5, "Expected keys"),
    ],
)
@pytest.mark.slow
def test_an_error_has_its_line(world, key, added, line, words):
    assert_problems(by_api(world.admin, NODE + added, **key).errors, (line, words))
    assert not Cluster.objects.exists()


def test_options_win_over_the_file(world, key):
    text = f"{NODE}cluster_name: a\nkubernetes_version: v1.20.4-rancher1-1"
    assert "b" in by_api(world.admin, text, name="b", kubernetesVersion="1.33", **key).actions
    assert Cluster.objects.get().kubernetes_version.startswith("1.33.")


@pytest.mark.slow
def test_a_host_that_is_added_is_a_node_and_one_that_is_dropped_stays(world, key):
    by_api(world.admin, NODE, **key)
    actions = by_api(world.admin, NODE + SECOND, **key).actions
    assert actions == {"local": "unchanged", "192.0.2.1": "unchanged", "192.0.2.2": "create"}
    assert_problems(by_api(world.admin, NODE).warnings, (None, "'192.0.2.2' is not in the file, and stays"))
    assert [node.deleted_at for node in Node.objects.all()] == [None, None]


def test_a_file_keeps_the_settings_that_it_cannot_express(world, key):
    by_api(world.admin, NODE, **key)
    world.admin.patch("clusters/local/", description="Set on the page")
    assert set(by_api(world.admin, NODE).actions.values()) == {"unchanged"}


@pytest.mark.slow
def test_without_a_key_only_a_dry_run_passes(world):
    assert_problems(by_api(world.admin, NODE).errors, (1, "SSH key must be supplied"))
    assert_problems(by_api(world.admin, NODE, sshCredential="gone").errors, (None, "no credential"))


@pytest.mark.slow
def test_only_the_command_opens_the_files_that_are_named(world, tmp_path):
    (tmp_path / "key").write_text(private := new_key())
    (tmp_path / "greeting.yaml").write_text(CONFIG_MAP)
    text = f"{NODE}ssh_key_path: {tmp_path}/key\naddons_include: [greeting.yaml]\n"
    assert_problems(by_api(world.root, text).errors, (5, "Only `apply --local` opens files"))
    assert_problems(by_command(world.admin, text.replace("/key", "/lost"), tmp_path).errors, (5, "No such file"))

    assert list(by_command(world.admin, text, tmp_path).actions) == ["local", "192.0.2.1", "greeting"]
    assert public(unpack(Node.objects.get().host_secrets)["sshKey"]) == public(private)
    assert AddOn.objects.get().manifest == CONFIG_MAP
    assert set(by_command(world.admin, text, tmp_path).actions.values()) == {"unchanged"}
