"""The commands that come from the console's actions."""

import re

import pytest
import yaml

from tests.console.site.apply.helpers import manifest
from tests.support.templates import SMALL, use
from tests.tenancy.conftest import on

pytestmark = pytest.mark.lab


@pytest.fixture
def requests(shell, member, tenant):
    """The member has asked for 4 CPUs as `some`, and for 99 as `lots`."""
    cluster = manifest("Cluster", "prod", rkeConfig={})
    shell.apply(cluster, manifest("Project", "shop", members=[f"{tenant}-mel"], clusters=on(cpu=2)))
    asked = {"some": 4, "lots": 99}
    member.apply(
        *(manifest("QuotaRequest", n, "shop", hard={"cpu": cpu}, reason="A launch") for n, cpu in asked.items())
    )


def test_an_action_goes_to_each_object_that_is_chosen(shell):
    shell.apply(manifest("Project", "shop"), manifest("Project", "blog"))
    assert shell.ok("lock projects --all") == ["project/blog: lock accepted", "project/shop: lock accepted"]
    assert shell.json("unlock project shop")["status"]["locked"] is False
    assert shell.json("get project blog")["status"]["locked"] is True


@pytest.mark.usefixtures("stuck")
def test_an_action_s_fields_are_flags_and_its_refusal_is_the_console_s(shell):
    assert "--ignore-daemon-sets" in "".join(shell.ok("drain --help"))
    assert "has not joined" in shell.fails(1, "drain node/stuck/all-1 --force --timeout 5")
    assert "takes no --comment for clusters" in shell.fails(2, "approve cluster stuck --comment Fine")
    assert "Console: " in shell.fails(1, "check cluster stuck")  # and not Django's command of that name


@pytest.mark.usefixtures("stuck")
def test_a_kubeconfig_is_written_for_its_owner_alone(shell):
    shell.ok("kubeconfig stuck --proxy --days 1 --output-file config")
    config = shell.folder / "config"
    assert yaml.safe_load(config.read_text())["clusters"][0]["cluster"]["server"].endswith("/stuck")
    assert config.stat().st_mode & 0o777 == 0o600


def test_a_rotated_token_is_all_that_goes_to_standard_output(shell, api, tenant):
    api.post("tokens/", json={"metadata": {"name": "ci"}, "spec": {}}).raise_for_status()
    [token] = shell.ok("rotate token ci")
    assert f"User: {tenant}" in shell.with_variables(MOORAGE_TOKEN=token).ok("whoami")


@pytest.mark.usefixtures("requests")
def test_a_quota_request_is_ready_only_once_it_is_approved(shell, member):
    member.fails(6, "wait quotarequest/shop/some --timeout 0")
    member.fails(4, "approve quotarequest/shop/some")
    shell.ok("approve quotarequest some -n shop")
    assert member.ok("wait quotarequest/shop/some") == ["quotarequest/shop/some is ready"]
    assert shell.json("get project shop")["spec"]["clusters"]["prod"]["hard"] == {"cpu": "4"}
    assert "approved it already" in shell.fails(1, "decline quotarequest/shop/some")


@pytest.mark.usefixtures("requests")
def test_waiting_for_a_declined_request_fails_with_the_answer(shell, member, tenant):
    shell.ok("decline quotarequest/shop/lots --comment", "Too much")
    assert f"was declined by {tenant}. Too much" in member.fails(1, "wait quotarequest/shop/lots")


def test_a_fleet_update_is_planned_and_only_the_plan_that_was_shown_is_approved(shell):
    lent, template = manifest("NodeTemplate", "lent", driver="inventory"), manifest("ClusterTemplate", "small", **SMALL)
    shell.apply(lent, template, manifest("Cluster", "a", template=use()))
    shell.apply(manifest("FleetUpdate", "up", templateName="small"))
    unseen = shell.fails(2, "approve fleetupdate up")
    shown = "\n".join(shell.ok("plan fleetupdate up"))
    assert "It is not built yet" in shown and re.search(r"Digest: (\w+)", shown)[1] in unseen
    assert "a cannot take it" in shell.fails(1, "approve fleetupdate up")
    assert "a: It is not built yet" in shell.fails(6, "wait fleetupdate up --timeout 0")
    shell.apply(manifest("FleetUpdate", "up", templateName="small", soakSeconds=1))
    shell.ok("wait fleetupdate up --for phase=AwaitingApproval")
    assert "The plan has changed" in shell.fails(1, "approve fleetupdate up")
    assert "It has not been approved" in shell.fails(1, "pause fleetupdate up")
    assert "neither paused nor stopped" in shell.fails(1, "resume fleetupdate up --wait --timeout 1m")
