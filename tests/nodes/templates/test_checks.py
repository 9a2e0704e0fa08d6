"""Credentials and templates, against a stand-in provider."""

import pytest

from console.core.net import ssh
from nodes.models import CloudCredential, Node, NodePool, NodeTemplate
from tests.support.foreign import public
from tests.support.forms import inputs, submit
from tests.support.world import conditions, errors, new_key, reconcile_due

KEY, SMALL, NODES = "cloudcredentials/key/", "nodetemplates/small/", "clusters/c/nodes/"
commits = pytest.mark.django_db(transaction=True)


def settle():
    reconcile_due(CloudCredential, NodeTemplate, NodePool, Node)


def statuses(person, route):
    return {type: each["status"] for type, each in conditions(person.get(route)).items() if type != "Reconciled"}


def add_node(world, name="n"):
    if world.root.api("GET", "clusters/c/").status_code == 404:
        world.root.create("clusters/", "c", rkeConfig={})
    world.root.create(NODES, name, nodeTemplateName="small")
    settle()


@pytest.mark.lab
@commits
def test_a_rotated_credential_reaches_its_templates_and_their_nodes(world, cloud):
    add_node(world)
    assert statuses(world.admin, SMALL) == {"DriverReady": "True", "CredentialReady": "True", "Ready": "True"}

    cloud.token = "b" * 64
    tested = world.admin.api("POST", f"{KEY}test/").json()
    assert (tested["status"]["phase"], tested["spec"]["config"]) == ("Unavailable", {"endpoint": cloud.url})
    world.root.api("DELETE", f"{NODES}n/")
    settle()
    assert statuses(world.admin, SMALL) == {"DriverReady": "True", "CredentialReady": "False", "Ready": "False"}
    assert "unable to authenticate" in conditions(world.admin.get(SMALL))["Ready"]["message"]
    assert Node.objects.get().is_stuck

    assert submit(world.root, f"/{KEY}edit/", config_apiToken=f" {cloud.token}\r\n").status_code == 302
    settle()
    assert world.admin.get(SMALL)["status"]["phase"] == "Active"
    assert (Node.objects.count(), cloud.holdings()) == (0, [])


@pytest.mark.lab
@commits
def test_a_template_says_when_the_provider_lacks_what_it_names(world, cloud):
    world.root.patch(SMALL, config={"serverType": "no-such-size"})
    settle()
    assert "no-such-size" in conditions(world.root.get(SMALL))["Ready"]["message"]
    world.root.patch("nodedrivers/hetzner/", active=False)
    reconcile_due()
    assert statuses(world.root, SMALL)["DriverReady"] == "False"


@pytest.mark.lab
@commits
def test_a_credential_cannot_be_deleted_until_the_last_node_made_with_it_is_gone(world, cloud):
    add_node(world)
    assert world.admin.api("DELETE", KEY).json()["detail"].count("node template small") == 1
    assert "node c/n" in world.admin.api("DELETE", SMALL).json()["detail"]

    world.root.create("cloudcredentials/", "other", driver="hetzner", config={**cloud.credential, "apiToken": "c" * 64})
    world.root.patch(SMALL, cloudCredentialName="other", config={"serverLocation": "hel1"})
    refusal = world.admin.api("DELETE", KEY)
    assert (refusal.status_code, refusal.json()["detail"]) == (409, "The credential 'key' is in use by node c/n.")
    assert world.admin.get(f"{NODES}n/")["status"]["nodeTemplateSpec"]["config"]["serverLocation"] == "nbg1"

    world.admin.api("DELETE", f"{NODES}n/")
    settle()
    assert cloud.holdings() == []
    assert world.admin.api("DELETE", KEY).status_code == 204


@pytest.mark.lab
@commits
def test_a_tagged_machine_with_no_node_is_listed_as_an_orphan(world, cloud):
    add_node(world, "kept")
    add_node(world, "lost")
    cloud.add_server("not-ours")
    cloud.fail("DELETE /servers", 403, "protected")
    world.root.api("DELETE", f"{NODES}lost/")
    settle()
    assert world.root.get(SMALL)["status"]["orphans"] == []

    world.root.api("DELETE", f"{NODES}lost/?force=true")
    settle()
    [orphan] = world.root.get(SMALL)["status"]["orphans"]
    assert "lost" in orphan
    assert "1 tagged machine has no node." in world.root.pages.get("/nodetemplates/").text

    cloud.servers[:] = [server for server in cloud.servers if "lost" not in server["name"]]
    world.admin.api("POST", f"{SMALL}sweep/")
    settle()
    assert world.root.get(SMALL)["status"]["orphans"] == []


@pytest.mark.slow
def test_another_tenants_credential_looks_like_one_that_does_not_exist(world, cloud):
    world.admin.create("cloudcredentials/", "ops", driver="ssh", config={"sshKey": new_key()})
    world.stranger.create("clusters/", "c", rkeConfig={})

    def answers(credential, key):
        host = {
            "address": "host.invalid",
            "sshKey": new_key(),
            "bastion": {"address": "b.invalid", "sshCredential": key},
        }
        responses = [
            world.stranger.try_create("nodetemplates/", "t", driver="hetzner", cloudCredentialName=credential),
            world.stranger.try_create(NODES, "n", customConfig={"address": "host.invalid", "sshCredential": key}),
            world.stranger.try_create(NODES, "n", customConfig=host),
            world.stranger.api("POST", f"cloudcredentials/{credential}/test/"),
            world.stranger.api("GET", f"cloudcredentials/{credential}/choices/"),
        ]
        return [
            (each.status_code, each.text.replace(f"'{credential}'", "X").replace(f"'{key}'", "X")) for each in responses
        ]

    assert answers("key", "ops") == answers("nothing", "nobody")
    assert [code for code, _ in answers("key", "ops")] == [400, 400, 400, 404, 404]
    keys = {"tenant": world.other_tenant.pk, "credential": CloudCredential.objects.get(name="key").pk}
    add = f"/admin/nodes/nodetemplate/add/?driver={NodeTemplate.objects.get().driver_id}"
    for person in (world.stranger, world.root):
        assert "There is no credential named" in submit(person, add, name="t", **keys).text
    assert cloud.calls == []


def test_only_a_superuser_overrides_an_endpoint(world, cloud):
    assert (
        world.admin.try_create("cloudcredentials/", "mine", driver="hetzner", config=cloud.credential).status_code
        == 403
    )
    assert world.admin.patch(KEY, config={"endpoint": "https://elsewhere.invalid"}).status_code == 403
    assert submit(world.admin, f"/{KEY}edit/", config_apiToken="d" * 64).status_code == 302
    assert CloudCredential.objects.get().settings.endpoint == cloud.url


def test_forms_follow_from_the_driver_and_pickers_from_the_provider(world, cloud):
    form = inputs(world.admin, "/nodetemplates/_new/?driver=hetzner")
    assert (form["credential"], form["config_serverLocation"]) == (["key"], ["nbg1"])
    assert "config_apiToken" in inputs(world.admin, "/cloudcredentials/_new/?driver=hetzner")
    offered = world.admin.get(f"{KEY}choices/?serverLocation=nbg1")
    assert offered.keys() == {"serverLocation", "serverType", "image"}
    assert "cx23" in [each["value"] for each in offered["serverType"]["choices"]]


def test_a_driver_is_refused_for_a_kind_that_it_does_not_support(world):
    assert (
        "needs a credential"
        in errors(world.admin.try_create("nodetemplates/", "t", driver="hetzner"))["spec.cloudCredentialName"]
    )
    assert "makes no machines" in errors(world.admin.try_create("nodetemplates/", "t", driver="ssh"))["spec.driver"]
    assert (
        "takes no credential" in errors(world.root.try_create("cloudcredentials/", "t", driver="local"))["spec.driver"]
    )


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("engineInstallURL", "file:///etc/passwd", "starts with https://"),
        ("dockerVersion", "1.7; id", "such as 1.7"),
        ("dockerVersion", "24.0.7", "a version of Docker"),
        ("authCertificateAuthority", "nonsense", "SSH public key"),
        ("authCertificateAuthority", new_key(), "This is a private key"),
        ("authKey", public(new_key()), "This is a public key"),
        ("useInternalIpAddress", False, "only on their internal addresses"),
    ],
    ids=range(7),
)
def test_bad_common_settings_are_refused_by_name(world, cloud, key, value, words):
    refused = world.admin.try_create("nodetemplates/", "t", driver="hetzner", cloudCredentialName="key", **{key: value})
    assert words in errors(refused)[f"spec.{key}"]


def test_the_key_of_an_ssh_ca_must_match_it_and_is_removed_with_it(world, cloud):
    key, other = new_key(), public(new_key())
    assert world.admin.patch(SMALL, authKey=key).json()["spec"]["authCertificateAuthority"] == public(key)
    assert list(errors(world.admin.patch(SMALL, authKey=new_key(), authCertificateAuthority=other))) == ["spec.authKey"]
    world.admin.patch(SMALL, description="It stays.")
    assert ssh.public_text(ssh.load_key(NodeTemplate.objects.get().auth_key)) == public(key)
    world.admin.patch(SMALL, authCertificateAuthority=other)
    assert NodeTemplate.objects.get().auth_key == ""


def test_a_superusers_edit_does_not_make_an_administrators_url_trusted(world, cloud):
    assert NodeTemplate.objects.get().trusted
    world.admin.patch(SMALL, engineInstallURL="http://localhost/install.sh")
    world.root.patch(SMALL, config={"image": "debian-12"})
    assert not NodeTemplate.objects.get().snapshot()["trusted"]


def test_the_admin_tests_a_credential(world, cloud):
    chosen = {"action": "test", "_selected_action": CloudCredential.objects.get().pk}
    assert "passed its test." in world.admin.pages.post("/admin/nodes/cloudcredential/", chosen, follow=True).text


def test_removing_a_setting_in_another_letter_case_is_refused(world, cloud):
    refused = errors(world.admin.patch(SMALL, config={"ServerType": None}))
    assert refused == {"spec.config.ServerType": "To remove this, spell it 'serverType'."}


def test_a_template_form_leads_to_a_credential_of_its_own_driver(world):
    assert "/cloudcredentials/_new/?driver=hetzner" in world.admin.pages.get("/nodetemplates/_new/?driver=hetzner").text


@pytest.mark.parametrize("key", ["sshRanges", "apiRanges", "SSHRanges"])
@pytest.mark.parametrize("blank", ["", " ", [], [""], None])
def test_blank_ranges_do_not_open_a_firewall(world, cloud, key, blank):
    refused = world.root.try_create(
        "nodetemplates/", "t", driver="hetzner", cloudCredentialName="key", config={key: blank}
    )
    assert "at least one range" in errors(refused).popitem()[1]
    assert NodeTemplate.objects.count() == 1
