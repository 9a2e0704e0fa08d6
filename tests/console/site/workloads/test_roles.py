"""Real kubectl agrees with the table of roles."""

import pytest

from tests.support.waiting import eventually

pytestmark = pytest.mark.lab
QUESTIONS = {
    "list nodes": ("get", "nodes"),
    "list pods in kube-system": ("get", "pods", "-n", "kube-system"),
    "list pods in vault": ("get", "pods", "-n", "vault"),
    "list pods in shop": ("get", "pods", "-n", "shop"),
    "read Secrets in shop": ("get", "secrets", "-n", "shop"),
    "write in shop": ("create", "configmap", "c", "-n", "shop", "--dry-run=server"),
    "read Secrets in vault": ("get", "secrets", "-n", "vault"),
    "create a namespace": ("create", "namespace", "n", "--dry-run=server"),
}
#: The columns are QUESTIONS.
ALLOWED = {
    "administrator": "y y y y y y y y",
    "cluster-owner": "y y y y y y y y",
    "auditor": "y y y y - - - -",
    "cluster-viewer": "y y y y - - - -",
    "viewer-and-member": "y y y y y y - -",
    "project-owner": "- - - y y y - -",
    "mel": "- - - y y y - -",
    "vic": "- - - y - - - -",
    "sa:default:ci": "- - - y y y - -",
}


@pytest.fixture(scope="module", autouse=True)
def people(site):
    console = site.console
    for name in list(ALLOWED)[:6]:
        console.create("users/", name)
    console.create("serviceaccounts/", "ci", projectName="shop")
    console.create("platforms/", "default", administrators=["administrator"], auditors=["auditor"])
    console.patch("clusters/far/", owners=["cluster-owner"], viewers=["cluster-viewer", "viewer-and-member"])
    console.patch("projects/shop/", owners=["project-owner"], members=["mel", "viewer-and-member"])
    eventually(
        lambda: "project-owner" in site.admin("get", "rolebinding", "moorage-members", "-n", "shop", "-o", "yaml")
    )


def kubectl_of(site, name):
    return site.proxied(site.console.client(name))


@pytest.mark.parametrize("name", ALLOWED)
def test_each_role_can_do_exactly_its_part(site, name):
    kubectl, got = kubectl_of(site, name), {}
    for question, arguments in QUESTIONS.items():
        result = kubectl.attempt(*arguments)
        assert result.returncode == 0 or "Forbidden" in result.stderr or "namespace" in result.stderr, result.stderr
        got[question] = "-" if result.returncode else "y"
    assert got == dict(zip(QUESTIONS, ALLOWED[name].split(), strict=True))


def test_a_viewer_reaches_no_kubelet_and_enters_no_pod(site):
    kubectl = kubectl_of(site, "cluster-viewer")
    assert "kube-system" in kubectl("get", "namespaces") and "kube-root-ca.crt" in kubectl("get", "configmaps", "-A")
    for resource, subresource in (("nodes", "proxy"), ("pods", "exec"), ("pods", "proxy"), ("services", "proxy")):
        assert kubectl.attempt("auth", "can-i", "get", resource, f"--subresource={subresource}").stdout == "no\n"


def test_a_viewers_pages_show_every_namespace_and_no_button(site):
    site.admin("create", "deployment", "seen", "--image=x", "-n", "kube-system")
    page = site.pages("auditor").get("/clusters/far/workloads/").text
    assert "seen" in page and "row-actions" not in page


def test_a_role_that_is_taken_away_ends_a_watch_and_a_direct_kubeconfig(site):
    direct = site.console.kubectl("far", site.console.client("cluster-owner"))
    assert direct.can_list_nodes()
    with kubectl_of(site, "cluster-viewer").running("get", "namespaces", "--watch") as watch:
        assert "NAME" in watch.stdout.readline()
        site.console.patch("clusters/far/", owners=[], viewers=[])
        watch.wait(30)
    eventually(lambda: not direct.can_list_nodes())
