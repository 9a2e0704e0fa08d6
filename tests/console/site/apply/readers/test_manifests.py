import json

import pytest

from clusters.models import Cluster
from console.core.models import Event, Tenant, User
from tenancy.models import Project
from tests.console.site.apply.helpers import assert_problems, by_api, manifest, post
from tests.support.world import PASSWORD, kubeconfig_text, new_key

RANCHER, TKE = "management.cattle.io/v3", "business.tkestack.io/v1"


def far():
    return manifest("Cluster", "far", importedConfig={"kubeconfig": kubeconfig_text()})


def project(name, cpu, **spec):
    return manifest("Project", name, clusters={"far": {"hard": {"cpu": cpu}}}, **spec)


def tree(top, child, namespace):
    """Each comes before what it needs."""
    return [
        manifest("Namespace", "web", "shop", clusterName="far", hard={"cpu": namespace}),
        project("shop", child, parentProjectName="retail", members=["kim"]),
        project("retail", top),
        manifest("User", "kim", password=PASSWORD),
        far(),
    ]


def test_documents_apply_in_any_order_and_a_second_apply_changes_nothing(world, way):
    text = "".join(tree(8, 4, 2))
    assert way(world.admin, text).actions == dict.fromkeys(("web", "shop", "retail", "kim", "far"), "create")
    events, due = Event.objects.count(), Cluster.objects.get().generation
    assert set(way(world.admin, text).actions.values()) == {"unchanged"}
    assert (Event.objects.count(), Cluster.objects.get().generation) == (events, due)


@pytest.mark.slow
@pytest.mark.parametrize("limits", [(2, 1, "500m"), (32, 16, 12)], ids=["down", "up"])
def test_nested_quotas_are_raised_or_lowered_in_one_file(world, limits):
    by_api(world.admin, "".join(tree(8, 4, 3)))
    actions = by_api(world.admin, "".join(tree(*limits))).actions
    assert [name for name, action in actions.items() if action == "update"] == ["web", "shop", "retail"]
    assert world.admin.get("projects/shop/namespaces/web/")["spec"]["hard"]["cpu"] == str(limits[2])


def test_one_error_rolls_back_the_whole_file(world, way):
    text, events = "".join(tree(8, 4, 5)), Event.objects.count()
    assert_problems(way(world.admin, text).errors, (10, "free"))
    assert not (Project.objects.exists() or Cluster.objects.exists() or User.objects.filter(name="kim").exists())
    assert Event.objects.count() == events


def test_a_dry_run_wakes_no_worker(world, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks() as after_commit:
        assert by_api(world.admin, far(), dryRun="true").actions == {"far": "create"}
    assert (after_commit, Cluster.objects.exists()) == ([], False)


def test_a_misspelt_dry_run_is_not_a_real_one(world):
    assert_problems(by_api(world.admin, far(), dryrun="true").errors, (None, "Did you mean 'dryRun'?"))
    assert not Cluster.objects.exists()


def test_a_field_that_is_left_out_stays_and_null_resets_it(world):
    world.admin.create("projects/", "shop", displayName="Shop", members=["mel"], viewers=["ada"])
    assert by_api(world.admin, manifest("Project", "shop", viewers=None)).actions == {"shop": "update"}
    spec = world.admin.get("projects/shop/")["spec"]
    assert (spec["displayName"], spec["members"], spec["viewers"]) == ("Shop", ["mel"], [])


def test_a_changed_secret_is_a_change_and_the_same_one_is_not(world):
    first, second = (manifest("CloudCredential", "ops", driver="ssh", config={"sshKey": new_key()}) for _ in "12")
    without = manifest("CloudCredential", "ops", driver="ssh", config={})
    actions = [by_api(world.admin, text).actions["ops"] for text in (first, first, without, second)]
    assert actions == ["create", "unchanged", "unchanged", "update"]
    assert "PRIVATE KEY" not in post(world.admin, first).text


@pytest.mark.parametrize(
    "shape",
    [
        lambda objects: json.dumps(objects, indent="\t"),
        lambda objects: "\n".join(map(json.dumps, objects)),
        lambda objects: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}),
        lambda objects: json.dumps({"count": 2, "next": None, "previous": None, "items": objects}),
        lambda objects: json.dumps(
            {"apiVersion": TKE, "kind": "ProjectList", "items": [{**each, "kind": None} for each in objects]}
        ),
    ],
    ids=["array", "lines", "list", "page", "typed list"],
)
def test_json_lists_of_every_shape_are_read(world, shape):
    title = "a/b 🚢 \u2028 \\u00e9"
    objects = [
        {"apiVersion": TKE, "kind": "Project", "metadata": {"name": name}, "spec": {"displayName": title}}
        for name in ("a", "b")
    ]
    assert by_api(world.admin, shape(objects)).actions == {"a": "create", "b": "create"}
    assert world.admin.get("projects/b/")["spec"]["displayName"] == title


def test_scalars_keep_what_was_typed(world):
    data = "{version: 1.30, zip: 00123, answer: no, Flag: True, day: 2024-01-02, big: 1e3, mode: 0o17, none: ''}"
    by_api(world.admin, f"apiVersion: {TKE}\nkind: ConfigMap\nmetadata: {{name: c}}\ndata: {data}\n")
    typed = dict(pair.replace("''", "").split(": ") for pair in data.strip("{}").split(", "))
    assert world.admin.get("configmaps/c/")["data"] == typed


@pytest.mark.slow
def test_ranchers_objects_are_applied(world):
    text = f"""
apiVersion: {RANCHER}
kind: NodePool
metadata: {{name: web, namespace: lab, selfLink: /apis/x, finalizers: [controller.cattle.io/pool]}}
spec: {{clusterName: lab, nodeTemplateName: "cattle-global-nt:small", hostnamePrefix: w, quantity: "2", worker: true}}
status: {{conditions: [{{type: Updated, status: "True"}}]}}
---
apiVersion: {RANCHER}
kind: NodeTemplate
metadata: {{name: small, namespace: cattle-global-nt}}
spec: {{displayName: Small, driver: hetzner, cloudCredentialName: "cattle-global-data:cloud", engineEnv: null}}
hetznerConfig: {{serverType: cx22}}
---
apiVersion: {RANCHER}
kind: CloudCredential
metadata:
  name: cloud
  annotations: {{kubectl.kubernetes.io/last-applied-configuration: '{{"apiToken": "hush"}}'}}
hetznercredentialConfig: {{apiToken: hush}}
---
apiVersion: cluster.cattle.io/v1
kind: Cluster
metadata: {{name: lab}}
spec:
  rkeConfig:
    Hosts:
    - {{IP: 192.0.2.7, AdvertiseAddress: "", Role: [etcd, controlplane], Hostname: one, User: ops}}
    Services: {{Kubelet: {{ClusterDomain: lab.internal, Image: ""}}}}
    NetworkPlugin: ""
    AuthType: x509
status: null
"""
    world.admin.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": new_key()})
    outcome = by_api(world.admin, text, sshCredential="ops")
    assert outcome.actions == dict.fromkeys(("web", "small", "cloud", "lab", "one"), "create")
    assert_problems(outcome.warnings, (10, "belongs to the whole tenant"))
    pool, template = (world.admin.get(each)["spec"] for each in ("clusters/lab/nodepools/web/", "nodetemplates/small/"))
    assert (pool["quantity"], pool["nodeTemplateName"], template["config"]["serverType"]) == (2, "small", "cx22")
    assert "hush" not in json.dumps(world.admin.get("cloudcredentials/cloud/"))
    assert Cluster.objects.get().rke.services.kubelet.cluster_domain == "lab.internal"
    assert set(by_api(world.admin, text, sshCredential="ops").actions.values()) == {"unchanged"}


@pytest.mark.slow
def test_tkestacks_objects_are_applied(world):
    parts = [
        manifest("ChartGroup", "charts", "shop", TKE, name="charts", displayName="Charts", finalizers=[]),
        manifest("ImageNamespace", "images", "shop", TKE, name="images", tenantID="default"),
        manifest("Namespace", "far-web", "shop", TKE, clusterName="far", namespace="web", hard={"cpu": 0.5}),
        manifest("Project", "shop", None, TKE, members=["mel"], clusters={"far": {"hard": {"cpu": "1"}}}),
        manifest("Platform", "staff", None, TKE, administrators=["ada"]),
        far(),
    ]
    assert set(by_api(world.admin, "".join(parts)).actions.values()) == {"create"}
    assert world.member.get("projects/shop/namespaces/far-web/")["spec"]["hard"] == {"cpu": "500m"}
    assert set(by_api(world.admin, "".join(parts)).actions.values()) == {"unchanged"}


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (manifest("Projet", "a"), 3, "Did you mean 'Project'?"),
        (manifest("Project", "a", None, "moorage.io/v2"), 2, "Did you mean 'moorage.io/v1'?"),
        (manifest("Deployment", "a", None, "apps/v1"), 2, "for kubectl"),
        (manifest("Project", "a", displayNam="A"), 7, "Did you mean 'displayName'?"),
        (manifest("Project", "Not A Name"), 5, "lower-case"),
        (manifest("Project", "a") * 2, 11, "also on line 2"),
        (manifest("Project", "a", parentProjectName="a"), 7, "no project"),
        (manifest("Namespace", "a"), 4, "name of its project"),
        (manifest("Namespace", "a", "gone"), 6, "no project"),
        (manifest("Token", "a"), 3, "one at a time"),
        ("kind: Project\nmetadata: {name: a}", 1, "moorage.io/v1"),
        ("apiVersion: moorage.io/v1\nkind: Project\nmetadata: {name: a}\nspec: [1]", 4, "Expected an object"),
        ("a: 1\n\tb: 2", 2, "tab"),
        ("a:\xa01\nb: 2", 1, "no-break space"),
        ("```yaml\na: 1\n```", 1, "backticks"),
        ('{\n  // why\n  "a": 1\n}', 2, "starts with #"),
        ("just words", 1, "Expected an object"),
        ("# nothing\n---\n", None, "no object"),
        ("a: 1\nb: Büro".encode("latin-1"), 2, "UTF-8"),
        ("a: !!python/object/apply:os.getcwd []", 1, "tag"),
    ],
)
def test_a_fault_is_named_with_its_line(world, text, line, words):
    assert_problems(by_api(world.admin, text).errors, (line, words))


@pytest.mark.parametrize("value", ["*hush", "!hush x", "!hush!a x", "@hush", '"hush\\q"', "[hush", "&hush&"])
def test_a_value_that_cannot_be_read_is_not_quoted(world, value):
    [(_, message)] = by_api(world.admin, f"token: {value}").errors
    assert "not valid YAML" in message and "hush" not in message


def test_the_parts_of_a_refused_object_add_no_errors_of_their_own(world):
    text = manifest("Cluster", "c") + manifest("NodePool", "p", "c") + manifest("AddOn", "a", "c", preset="ingress")
    assert len(by_api(world.admin, text).errors) == 1


def test_a_stale_version_is_a_conflict(world):
    read = world.admin.create("projects/", "shop")
    world.admin.patch("projects/shop/", displayName="Theirs")
    read["spec"]["displayName"] = "Mine"
    assert post(world.admin, json.dumps(read)).status_code == 409
    assert Project.objects.get().display_name == "Theirs"


@pytest.mark.slow
def test_each_document_needs_the_rights_of_a_single_write(world, way):
    by_api(world.admin, far() + project("shop", 4, members=["mel"]))
    child = project("cart", 1, parentProjectName="shop")
    assert way(world.member, child + project("shop", 4, members=["mel"])).actions["cart"] == "create"
    for person, text in [
        (world.member, project("shop", 40)),
        (world.member, manifest("User", "boss", administrator=True)),
        (world.admin, manifest("NodeTemplate", "mine", driver="local")),
        (world.stranger, manifest("Project", "shop", tenantID="default", displayName="Taken")),
        (world.stranger, manifest("Namespace", "web", "shop")),
    ]:
        assert way(person, text).errors, text
    assert world.admin.get("projects/shop/")["spec"]["clusters"] == {"far": {"hard": {"cpu": "4"}}}


def test_another_tenant_looks_like_one_that_does_not_exist(world):
    real, unreal = (by_api(world.stranger, manifest("Project", "p", tenantID=each)) for each in ("default", "nowhere"))
    assert str(real.errors).replace("default", "nowhere") == str(unreal.errors)


def test_a_superuser_applies_to_several_tenants(world):
    text = manifest("Project", "p", tenantID="new") + manifest("Project", "p") + manifest("Tenant", "new")
    assert [action for _, action in by_api(world.root, text).items] == ["create"] * 3
    assert by_api(world.root, manifest("Project", "p"), tenant="other").actions == {"p": "create"}
    assert {each.tenant for each in Project.objects.all()} == set(Tenant.objects.all())
    assert_problems(by_api(world.root, manifest("Project", "q", tenantID="new"), tenant="other").errors, (7, "differs"))
