"""The systemd units on a host of their own, behind a cluster's whole life."""

import re

import httpx2 as httpx
import pytest

from console.environment import SOURCE_ROOT, SYSTEM_CACHE, Environment
from nodes.binaries.conda_forge import VERSIONS
from tests.clusters.edge.member import Member
from tests.clusters.edge.meshes import connector
from tests.support import service
from tests.support.console import ALL_ROLES
from tests.support.foreign import ForeignHosts
from tests.support.packaging import wheel_in
from tests.support.upgrade import CLUSTER, kubelet_versions, roll_out
from tests.support.waiting import eventually

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long, pytest.mark.ordered]
NEW, OLD = VERSIONS[:2]
REPLICAS = "moorage@web moorage@worker moorage@watch moorage@edge"
PROGRAMS = SYSTEM_CACHE / "programs"


@pytest.fixture(scope="module")
def hosts():
    if Environment.read().cache != SYSTEM_CACHE:
        pytest.skip("The fetched programs have their path in them, so the cache must be the units' own.")
    with ForeignHosts() as lab:
        yield dict(zip(("console", "one", "two"), lab.boot("console", "one", "two"), strict=True))


@pytest.fixture(scope="module")
def console(hosts, tmp_path_factory):
    host, wheel = hosts["console"], wheel_in(tmp_path_factory.mktemp("wheel"))
    with service.Service(host) as installed:
        fetched = [path for name in ("postgresql", "valkey", "bubblewrap") for path in PROGRAMS.glob(f"{name}-*/")]
        releases = [path for path in (SYSTEM_CACHE / "releases").iterdir() if VERSIONS[2] not in path.name]
        host.copy(*fetched, *releases)
        host.copy("deploy", relative_to=SOURCE_ROOT, into="/root")
        service.install_wheel(host, wheel)
        settings = {"BIND": "0.0.0.0", "URL": installed.url, "RELEASES": "conda-forge"}
        host.write("/etc/moorage.env", "".join(f"MOORAGE_{name}={value}\n" for name, value in settings.items()))
        host.run(f"""
            cd /root
            userdel --remove moorage  # the login of the hosts' image
            {service.from_guide("useradd")}
        """)
        installed.wait()
        yield installed
        assert "Traceback" not in installed.output


@pytest.fixture(scope="module")
def kubectl(console):
    return console.proxied(console.api, clusterName="c")


def add_host(console, name, host, **roles):
    login = {"address": host.address, "user": "moorage", "sshKey": host.key, "hostKeyFingerprint": host.fingerprint}
    console.create(f"{CLUSTER}nodes/", name, customConfig=login, **roles)


def test_the_first_password_is_in_the_journal(console):
    password = re.search(r"Password:  (\S+)", console.output)[1]
    with httpx.Client(
        base_url=console.url, verify=console.trust, trust_env=False, headers={"Origin": console.url}
    ) as pages:
        secret = pages.get("/accounts/login/").cookies["csrftoken"]
        form = {"login": "admin", "password": password, "csrfmiddlewaretoken": secret}
        assert "Moor your first cluster" in pages.post("/accounts/login/", data=form, follow_redirects=True).text


def test_it_builds_and_grows_a_cluster(console, hosts):
    console.create("clusters/", "c", kubernetesVersion=OLD, rkeConfig={})
    add_host(console, "one", hosts["one"], **ALL_ROLES)
    console.until_nodes_ready("c", "one")
    add_host(console, "two", hosts["two"], worker=True)
    console.until_nodes_ready("c", "one", "two")


def test_it_comes_back_from_a_crash_and_verifies_a_snapshot(console, kubectl):
    kubectl("create", "configmap", "before")
    console.machine.run("systemctl kill --signal=KILL moorage")
    eventually(lambda: "Failed with result 'signal'" in console.output)
    console.wait()
    console.create(f"{CLUSTER}snapshots/", "kept")
    console.until_phase(f"{CLUSTER}snapshots/kept/", "Ready")
    kubectl("delete", "configmap", "before")


def test_it_restores_and_upgrades_the_cluster(console, kubectl):
    console.api.post(f"{CLUSTER}snapshots/kept/restore/").raise_for_status()
    console.until_condition(CLUSTER, "Restored", "True", 300)
    console.until_nodes_ready("c", "one", "two")
    assert kubectl.get("configmap", "before")
    roll_out(console, 500, kubernetesVersion=NEW)
    assert {version.removeprefix("v") for version in kubelet_versions(kubectl).values()} == {NEW}


def test_its_backup_goes_on_under_the_replicas_units(console, kubectl):
    host = console.machine
    host.run("systemctl disable --now moorage")
    assert host.run("systemctl show --value -p Result moorage") == "success\n"
    console.command("backup console.tar.gz")
    host.run(f"""
        install -d -o moorage /srv/database; cd /
        runuser -u moorage -- {PROGRAMS}/postgresql-18/bin/initdb --encoding=UTF8 --locale=C /srv/database
        systemd-run --uid=moorage {PROGRAMS}/postgresql-18/bin/postgres -D /srv/database
        systemd-run --uid=moorage {PROGRAMS}/valkey-9/bin/valkey-server --bind 127.0.0.1 --save ''
        mv /var/lib/moorage /srv/old; install -d -o moorage -m 700 /var/lib/moorage
        echo DATABASE_URL=postgresql://moorage@127.0.0.1/postgres >> /etc/moorage.env
        echo REDIS_URL=redis://127.0.0.1 >> /etc/moorage.env
        echo MOORAGE_REGISTRY_URL=none >> /etc/moorage.env
    """)
    console.command("restore /srv/old/console.tar.gz")
    host.run(f"systemctl enable --now {REPLICAS}")
    console.wait()
    assert kubectl.get("configmap", "before")


def test_the_edge_replica_serves_a_member(console):
    console.create("edgeclusters/", "edge")
    token, address = console.api.post("edgeclusters/edge/token/").json()["token"], console.machine.address
    eventually(lambda: console.machine.run("ss -Hltn sport = 3030"), 60, lambda: console.output)
    assert Member(3030, "edge", address, address).enrol(token).report(connector("edge", 1)).status == 204
    console.until_phase("edgeclusters/edge/", "Active", 60)


def test_the_replicas_delete_the_cluster_and_clean_its_hosts(console, hosts):
    console.delete(CLUSTER)
    for name in ("one", "two"):
        assert hosts[name].attempt("systemctl is-active kubelet etcd || test -e /etc/moorage").returncode
