"""Signing in, limits and errors."""

import pytest

from nodes.hosted import api as hosted_api
from nodes.models import CloudCredential
from tests.support.aks import Aks
from tests.support.gke import Gke
from tests.support.loopback import LoopbackService
from tests.support.world import reconcile_due

from .conftest import ROUTE, default_cloud

pytestmark = pytest.mark.lab


class Bystander(LoopbackService):
    """Answers as a captive portal would."""

    def __init__(self):
        self.calls = []

    def __call__(self, environ, start_response):
        self.calls.append(environ["PATH_INFO"])
        start_response("200 OK", [("Content-Type", "text/html")])
        return [b"<html>Welcome</html>"]


def test_a_token_is_reused_renewed_before_its_end_and_replaced_when_refused(hosted, cloud):
    hosted.create().settle()
    assert len(cloud.tokens) == 1
    cloud.tokens, cloud.token_seconds = dict.fromkeys(cloud.tokens, 0), hosted_api.RENEW_EARLY_SECONDS
    hosted.settle()
    assert len(cloud.tokens) == 2
    cloud.calls.clear()
    hosted.settle()
    assert [call.endswith("/token") for call in cloud.calls] == [True, False]


def test_a_refused_credential_halts_and_its_rotation_resumes_the_operation(hosted, cloud, caplog):
    hosted.create().run_once()
    secrets = [cloud.secret, *cloud.tokens]
    cloud.rotate()
    outcome = hosted.run_until_done()
    assert outcome.reason == "CredentialRefused" and "Rotate the credential" in outcome.message
    assert hosted.root.patch("cloudcredentials/key/", config=cloud.credential).status_code == 200
    reconcile_due(CloudCredential)
    assert CloudCredential.objects.get().condition("Ready").message.startswith("It signs in as")
    hosted.settle()
    assert cloud.started == ["create"]
    routes = (ROUTE, f"{ROUTE}log/", "events/", "cloudcredentials/")
    shown = f"{outcome} {[hosted.root.get(each) for each in routes]} {caplog.text}"
    assert not [each for each in (*secrets, cloud.secret, *cloud.tokens) if each in shown]


@default_cloud(Aks)
def test_short_throttling_is_retried_and_a_long_retry_after_is_obeyed(hosted, cloud):
    cloud.fail("GET", 429, "RESOURCE_EXHAUSTED", times=2)
    hosted.create().settle()
    cloud.fail("GET", 429, "RESOURCE_EXHAUSTED", headers={"Retry-After": "90"})
    assert hosted.run_until_done().reason == "RateLimited"
    cloud.calls.clear()
    assert "no request for another" in hosted.run_until_done().message
    assert cloud.calls == [] and hosted.root.get(ROUTE)["status"]["phase"] != "Failed"


def test_errors_show_the_clouds_message_and_only_permanent_ones_halt(hosted, cloud):
    hosted.create()
    for status, reason, phase in ((500, "ProviderBusy", "Provisioning"), (403, "Forbidden", "Failed")):
        cloud.fail("GET", status, "SOME_CODE", "In its own words")
        outcome = hosted.run_until_done()
        assert (outcome.reason, hosted.root.get(ROUTE)["status"]["phase"]) == (reason, phase)
        assert "In its own words (SOME_CODE)" in outcome.message


@default_cloud(Gke)
def test_an_outage_in_the_middle_of_an_operation_passes(hosted, cloud):
    hosted.create().run_once()
    cloud.stop()
    outcome = hosted.run_until_done()
    assert outcome.reason == "ProviderUnreachable" and "connection refused" in outcome.message
    cloud.start()
    hosted.settle()
    assert cloud.started == ["create"]


@pytest.mark.parametrize("is_under_way", [False, True])
@default_cloud(Aks)
def test_a_captive_portals_page_is_retried(hosted, cloud, is_under_way):
    hosted.create()
    if is_under_way:
        hosted.run_once()
    cloud.stop()
    portal = Bystander()
    portal.port = cloud.port
    with portal:
        assert hosted.run_until_done().reason == "ProviderBusy"
    cloud.start()
    hosted.settle()


def test_nothing_is_taken_from_the_environment_and_no_redirect_is_followed(hosted, cloud, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login console password of-the-console\n")
    (tmp_path / "broken.json").write_text("{")
    with Bystander() as bystander:
        host = f"127.0.0.1:{bystander.port}"
        for names, value in (
            ("http_proxy https_proxy all_proxy IDENTITY_ENDPOINT MSI_ENDPOINT AZURE_AUTHORITY_HOST", f"http://{host}"),
            ("GCE_METADATA_HOST GCE_METADATA_IP", host),
            ("GOOGLE_APPLICATION_CREDENTIALS GOOGLE_API_CERTIFICATE_CONFIG", tmp_path / "broken.json"),
            ("GOOGLE_API_USE_MTLS_ENDPOINT AZURE_CLOUD", "nonsense"),
            ("NETRC", tmp_path / "netrc"),
            ("no_proxy NO_PROXY", ""),
        ):
            for name in names.split():
                monkeypatch.setenv(name, str(value))
        hosted.create().settle()
        cloud.fail("GET", 307, "MOVED", headers={"Location": f"http://{host}/"})
        assert hosted.run_until_done().status is False
    assert bystander.calls == []
