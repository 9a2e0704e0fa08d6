"""The template settings that apply to a real machine before the engine gets it."""

import asyncio
from dataclasses import replace

import pytest

from nodes.drivers.local.driver import LocalDriver
from nodes.models import Node
from nodes.ssh import authority
from nodes.ssh.shell import Shell
from tests.support.console import LocalHost
from tests.support.plugin import Site
from tests.support.world import new_key, reconcile_due

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.django_db(transaction=True)]
SCRIPT = '\ufeff#!/bin/bash\r\n[[ -e /allowed ]] || { echo "not yet" >&2; exit 1; }\r\necho "$VERSION" > /installed\r\n'


@pytest.fixture
def add_node(world, settings):
    world.root.create("clusters/", "c", rkeConfig={})

    def add(**template):
        world.root.create("nodetemplates/", "t", driver="local", **template)
        world.root.create("clusters/c/nodes/", "n", nodeTemplateName="t")
        reconcile_due(Node)
        return LocalHost(settings.MOORAGE.home / "hosts" / Node.objects.get().uid.hex[:12])

    yield add
    world.root.api("DELETE", "clusters/c/nodes/n/")
    reconcile_due(Node)


def retried(world):
    world.root.api("POST", "clusters/c/nodes/n/retry/")
    reconcile_due(Node)
    return Node.objects.get()


def whoami(hop):
    async def run():
        with Shell(hop) as shell:
            return await shell.run("whoami", as_root=False)

    return asyncio.run(run())


def test_the_install_script_its_version_and_the_ssh_authority_take_effect(world, add_node):
    signing_key = new_key()
    with Site() as site:
        site.pages["/install.sh"] = SCRIPT.encode()
        host = add_node(engineInstallURL=f"{site.url}/install.sh", dockerVersion="v9.1", authKey=signing_key)
        assert Node.objects.get().outcome.message == "The install script failed.\nnot yet"
        host.run("touch /allowed")
        assert "and the template asks for 9.1" in retried(world).outcome.message
        assert host.run("cat /installed") == "9.1\n"

        host.write(
            "/usr/local/bin/containerd", "#!/bin/sh\necho containerd github.com/containerd/containerd v9.1.4 abc\n"
        )
        host.run("chmod 755 /usr/local/bin/containerd")
        node = retried(world)
    assert node.state == "Waiting"

    host.run("rm /etc/ssh/authorized_keys/moorage")
    theirs = new_key()
    colleague = node.hop.model_copy(
        update={"key": theirs, "certificate": authority.issue_certificate(signing_key, theirs, "moorage")}
    )
    assert whoami(node.hop) == whoami(colleague) == "moorage\n"


@pytest.mark.parametrize("use_internal", [True, False])
def test_nodes_talk_over_the_address_that_the_template_chooses(add_node, monkeypatch, settings, use_internal):
    create = LocalDriver.create

    async def with_a_second_network(self, machine, progress):
        login = await create(self, machine, progress)
        LocalHost(settings.MOORAGE.home / "hosts" / machine.uid.hex[:12]).run("ip address add 192.0.2.7/32 dev eth0")
        return replace(login, internal_address="192.0.2.7")

    monkeypatch.setattr(LocalDriver, "create", with_a_second_network)
    add_node(useInternalIpAddress=use_internal)
    node = Node.objects.get()
    assert (node.state, node.internal_address) == ("Waiting", "192.0.2.7" if use_internal else node.address)
