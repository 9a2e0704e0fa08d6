"""A kubectl token ends with the API token that made it. Another API token does not."""

from datetime import timedelta

import pytest
from django.utils import timezone

from clusters.kubectl import authorization
from clusters.kubectl.rights import Refused
from clusters.models import KubectlToken
from console.core.models import AuditEntry, Token
from tests.support.forms import submit
from tests.support.world import kubeconfig_text


@pytest.fixture
def ada(world):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    assert submit(world.admin, "/kubectltokens/_new/", name="by-hand").status_code == 200
    return world.admin


def test_revoking_an_api_token_revokes_the_kubectl_tokens_made_with_it(ada):
    robot = ada.through_token()
    robot.create("kubectltokens/", "taken", clusterName="far")
    ada.create("kubectltokens/", "other", clusterName="far")
    assert ada.api("DELETE", robot.token.url()).status_code == 204
    assert [token.name for token in KubectlToken.objects.order_by("name")] == ["by-hand", "other"]
    assert AuditEntry.objects.filter(subject_name="taken", action="Deleted", user_name="ada").exists()


def test_a_kubectl_token_expires_with_the_api_token_that_made_it(ada):
    robot = ada.through_token(ttlDays=1)
    made = robot.create("kubectltokens/", "taken", clusterName="far", ttlDays=30)["status"]
    assert made["expiresAt"] == ada.get(robot.token.url())["status"]["expiresAt"]
    Token.objects.filter(pk=robot.token.pk).update(created_at=timezone.now() - timedelta(days=2))
    with pytest.raises(Refused, match="has expired"):
        authorization.authorize({"headers": [(b"authorization", f"Bearer {made['token']}".encode())]})
    listed = [ada.get(f"kubectltokens/?phase={phase}")["items"] for phase in ("Expired", "Active")]
    assert [[each["metadata"]["name"] for each in items] for items in listed] == [["taken"], ["by-hand"]]


def test_a_token_can_rotate_itself(world):
    old = world.member.through_token(ttlDays=1)
    new = old.through_token(ttlDays=30)
    assert new.api("DELETE", old.token.url()).status_code == 204
    assert [each.api("GET", "portal/").status_code for each in (old, new)] == [401, 200]
    assert new.token.expires_at - timezone.now() > timedelta(days=29)
