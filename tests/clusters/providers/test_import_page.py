import html
import re
import ssl
from importlib import import_module
from pathlib import Path

from django.apps import apps

from clusters import migrations
from clusters.kube import kubeconfig, service_account
from clusters.kube.connection import Proxy
from clusters.models import Cluster
from tests.console.site.apply.helpers import sample
from tests.support.forms import submit
from tests.support.world import errors, kubeconfig_text

PAGE = "/clusters/_import/"
SAMPLE = sample("kubeconfig-mixed.yaml")
FIRST = "ops@arn:example/one"
CAUSES = {"by-program": "runs a program", "by-file": "names a certificate file", "dangling": "names the cluster 'gone'"}
THREE = """\
current-context: broken
clusters:
  - {name: one, cluster: {server: "https://one.invalid"}}
  - {name: two, cluster: {server: "https://two.invalid", insecure-skip-tls-verify: true,
                          proxy-url: "socks5://me:proxy-secret@proxy.invalid"}}
contexts:
  - {name: one, context: {cluster: one, user: robot}}
  - {name: ops@elsewhere, context: {cluster: two, user: robot}}
  - {name: broken, context: {cluster: gone, user: robot}}
users:
  - {name: robot, user: {token: token-secret}}
"""


def held(page):
    return re.search(r'name="held_kubeconfig" value="([^"]+)"', page.text)[1]


def test_two_contexts_can_be_imported_and_the_third_has_its_own_error(world):
    page = submit(world.admin, PAGE, name="a", new_kubeconfig=THREE)
    text = html.unescape(page.text)
    assert "The file has several contexts. Choose one." in text
    assert re.findall(r'type="radio" name="kube_context" value="(.*?)" (\w*)', text) == [
        ("broken", "disabled"),
        ("one", "checked"),
        ("ops@elsewhere", ""),
    ]
    assert text.count("names the cluster 'gone'") == 1
    assert "through socks5://proxy.invalid, with a token. TLS is not verified." in text
    assert "-secret" not in text

    for name, context in (("a", "one"), ("b", "ops@elsewhere")):
        assert submit(world.admin, PAGE, name=name, held_kubeconfig=held(page), kube_context=context).status_code == 302
    assert [each.api_endpoint for each in Cluster.objects.order_by("name")] == [
        "https://one.invalid",
        "https://two.invalid",
    ]
    shown = "".join(world.admin.pages.get(f"/clusters/b/{tab}").text for tab in ("", "edit/", "yaml/"))
    assert "Not verified" in shown
    assert "socks5://proxy.invalid" in shown
    assert "-secret" not in shown
    refused = world.admin.try_create("clusters/", "c", importedConfig={"kubeconfig": THREE, "context": "broken"})
    assert "names the cluster 'gone'" in errors(refused)["spec.importedConfig.kubeconfig"]


def assert_verified_by_the_systems_roots(connection):
    assert connection.server == "https://192.0.2.50:6443"
    assert (connection.tls_server_name, connection.ca) == ("api.example.org", "")
    assert connection.tls_context().check_hostname
    assert connection.tls_context().get_ca_certs() == ssl.create_default_context().get_ca_certs()


def test_the_api_imports_only_the_usable_context_of_the_mixed_sample(world):
    def attempt(**config):
        return world.admin.try_create("clusters/", "c", importedConfig={"kubeconfig": SAMPLE, **config})

    assert ", ".join(map(repr, [FIRST, *CAUSES])) in errors(attempt())["spec.importedConfig.context"]
    for context, cause in CAUSES.items():
        assert cause in errors(attempt(context=context))["spec.importedConfig.kubeconfig"]
    assert attempt(context=FIRST).json()["status"]["insecureSkipTLSVerify"] is False
    assert_verified_by_the_systems_roots(Cluster.objects.get().connection)


def test_the_page_offers_only_the_usable_context_of_the_mixed_sample(world):
    page = submit(world.admin, PAGE, name="c", new_kubeconfig=SAMPLE)
    text = html.unescape(page.text)
    assert re.findall(r'name="kube_context" value="(.*?)" (\w*)', text) == [
        (FIRST, "checked"),
        *((context, "disabled") for context in CAUSES),
    ]
    for context, cause in CAUSES.items():
        assert f"The context '{context}' {cause}" in text
    assert submit(world.admin, PAGE, name="c", held_kubeconfig=held(page), kube_context=FIRST).status_code == 302
    assert_verified_by_the_systems_roots(Cluster.objects.get().connection)


def test_the_page_unfolds_the_commands_for_a_file_that_needs_a_program(world):
    by_program = kubeconfig_text().replace("token: a-token", "exec: {command: get-token}")
    text = html.unescape(submit(world.admin, PAGE, name="c", new_kubeconfig=by_program).text)
    assert text.count("runs a program to sign in") == text.count(service_account.COMMANDS) == 1
    assert '<details class="card more" open>' in text
    assert '<details class="card more" open>' not in world.admin.pages.get(PAGE).text


def test_a_contexts_name_is_escaped(world):
    name = '<b>"ops" & {{ co }}</b>'
    text = THREE.replace("ops@elsewhere", repr(name))
    page = submit(world.admin, PAGE, name="a", new_kubeconfig=text)
    assert html.escape(name) in page.text
    assert name not in page.text
    submit(world.admin, PAGE, name="a", held_kubeconfig=held(page), kube_context=name)
    assert Cluster.objects.get().kube_context == name


def test_an_edit_whose_file_is_no_longer_held_does_not_seem_to_succeed(world, monkeypatch):
    world.admin.create("clusters/", "a", importedConfig={"kubeconfig": kubeconfig_text()})
    page = submit(world.admin, "/clusters/a/edit/", new_kubeconfig=THREE)
    monkeypatch.setattr("clusters.forms.imported.HELD_SECONDS", -1)
    assert "Give it again" in submit(world.admin, "/clusters/a/edit/", held_kubeconfig=held(page)).text


def test_a_held_file_serves_only_the_person_who_pasted_it(world):
    page = submit(world.admin, PAGE, name="a", new_kubeconfig=THREE)
    for sealed in (held(page), "nönsense"):
        answer = submit(world.stranger, PAGE, name="a", held_kubeconfig=sealed, kube_context="one")
        assert "no longer kept" in answer.text
    assert not Cluster.objects.exists()


def test_only_the_chosen_context_is_stored_and_the_same_file_again_changes_nothing(world):
    config = {"kubeconfig": f"{THREE}# - {{name: old, user: {{token: old-secret}}}}\n", "context": "one"}
    made = world.admin.create("clusters/", "a", importedConfig=config)
    stored = Cluster.objects.get()
    assert [word in stored.kubeconfig for word in ("token-secret", "proxy-secret", "old-secret")] == [
        True,
        False,
        False,
    ]
    assert kubeconfig.read(stored.kubeconfig) == ("one", stored.connection)
    assert world.admin.patch("clusters/a/", importedConfig=config).json()["metadata"] == made["metadata"]
    refused = world.admin.patch("clusters/a/", importedConfig={"context": "ops@elsewhere"})
    assert "has no context 'ops@elsewhere'" in errors(refused)["spec.importedConfig.context"]


def test_the_migration_drops_the_other_contexts_of_a_stored_file(world):
    world.admin.create("clusters/", "a", importedConfig={"kubeconfig": THREE, "context": "one"})
    minified = Cluster.objects.get().kubeconfig
    Cluster.objects.update(kubeconfig=THREE)
    [name] = Path(migrations.__file__).parent.glob("*_only_the_chosen_context.py")
    import_module(f"clusters.migrations.{name.stem}").drop_other_contexts(apps, None)
    assert Cluster.objects.get().kubeconfig == minified


def test_the_edit_page_switches_context_with_the_file_and_replaces_the_file(world):
    world.admin.create("clusters/", "a", importedConfig={"kubeconfig": THREE, "context": "one"})
    switched = {"kube_context": "ops@elsewhere", "new_kubeconfig": THREE}
    assert world.admin.pages.post("/clusters/a/edit/", switched).status_code == 302
    assert Cluster.objects.get().connection.proxy.password == "proxy-secret"
    renewed = {"kube_context": "ops@elsewhere", "new_kubeconfig": kubeconfig_text(token="renewed")}
    assert world.admin.pages.post("/clusters/a/edit/", renewed).status_code == 302
    assert Cluster.objects.get().connection.token == "renewed"


def test_a_proxy_on_the_consoles_own_machine_is_refused_at_once(world):
    config = {"kubeconfig": kubeconfig_text(proxy=Proxy(url="http://127.0.0.1:1"))}
    assert "own machine" in str(errors(world.admin.try_create("clusters/", "c", importedConfig=config)))
