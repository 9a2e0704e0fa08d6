"""Dex as the identity provider, over TLS, with users and groups from its own password database."""

import json
import ssl
from contextlib import suppress

import httpx2 as httpx
import pytest
from django.test import Client

from clusters.pki import certificates
from tests.console.core.auth.sso.helpers import START, reconcile_provider, refusal, token_of
from tests.support.waiting import eventually, free_port

pytestmark = pytest.mark.lab
SECRET = "a+b/c%3D:é &="
#: The password, and its bcrypt hash.
PASSWORD, HASH = "harbour", "$2b$10$moorageTestSaltForDex.3tpRjXv3XG31YXdQ23.aQ4O9t0UqGKi"
WITH_GROUPS = ["openid", "profile", "email", "groups"]


class Dex:
    def __init__(self, peers):
        self.peers, self.port = peers, free_port()
        self.issuer, self.authority = f"https://127.0.0.1:{self.port}/dex", certificates.new_authority("dex")
        self.trust = ssl.create_default_context(cadata=self.authority.certificate)
        pair = certificates.issue(self.authority, certificates.Request("dex", names=("127.0.0.1",)))
        (peers.scratch / "dex.crt").write_text(pair.certificate)
        (peers.scratch / "dex.key").write_text(pair.key)

    def serve(self, **user):
        """Starts Dex anew, with new signing keys and with one user."""
        kim = {"email": "kim@example.org", "hash": HASH, "username": "Kim Lee", "userID": "u1", **user}
        config = {
            "issuer": self.issuer,
            "storage": {"type": "memory"},
            "web": {"https": f"127.0.0.1:{self.port}", "tlsCert": "dex.crt", "tlsKey": "dex.key"},
            "enablePasswordDB": True,
            "staticPasswords": [kim],
            "staticClients": [
                {"id": "moorage", "name": "M", "secret": SECRET, "redirectURIs": [f"http://localhost{START}callback/"]}
            ],
        }
        (self.peers.scratch / "dex.json").write_text(json.dumps(config))
        if "dex" in self.peers.processes:
            self.peers.stop("dex")
        self.peers.start("dex", "serve", "dex.json")
        eventually(self._is_up, what=lambda: self.peers.log("dex"))

    def add_to(self, world, **spec):
        client = {"issuer": self.issuer, "clientID": "moorage", "clientSecret": SECRET, "scopes": WITH_GROUPS}
        world.root.create(
            "identityproviders/", "corp", displayName="Dex", caCertificate=self.authority.certificate, **client | spec
        )

    def sign_in(self, approval="approve"):
        browser = Client(SERVER_NAME="localhost")
        with httpx.Client(verify=self.trust, trust_env=False, timeout=30) as http:
            page = http.get(browser.get(START)["Location"])
            while page.is_redirect and page.next_request.url.port == self.port:
                page = http.send(page.next_request)
            if not page.is_redirect:
                form = {"login": "kim@example.org", "password": PASSWORD}
                asking = http.send(http.post(page.url, data=form).next_request)
                page = http.post(asking.url, data={"req": asking.url.params["req"], "approval": approval})
        browser.answer = browser.get(page.headers["Location"])
        return browser

    def _is_up(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.issuer}/keys", verify=self.trust, trust_env=False).is_success


@pytest.fixture(scope="module")
def dex(peers):
    return Dex(peers)


def roles(api):
    return {name: each["role"] for name, each in api.get("/api/v1/portal/").json()["extension"].items()}


def test_groups_give_roles_and_a_later_sign_in_takes_them_away(world, dex):
    dex.serve(preferredUsername="Kim", groups=["dev", "org:all staff"])
    dex.add_to(world, allowedGroups=["org:all staff"])
    assert reconcile_provider(world) == ("Ready", "The provider answers.")
    world.admin.create("projects/", "shop", memberGroups=["dev"], viewerGroups=["org:all staff"])
    browser = dex.sign_in()
    assert browser.answer.status_code == 302, browser.answer.text
    api = token_of(browser)
    assert roles(api) == {"shop": "member"}
    assert world.admin.get("users/kim/")["spec"]["displayName"] == "Kim Lee"

    dex.serve(preferredUsername="renamed", groups=["org:all staff"])
    dex.sign_in()
    assert roles(api) == {"shop": "viewer"}
    dex.serve(preferredUsername="Kim")
    assert "none of the groups" in refusal(dex.sign_in())
    assert roles(api) == {}


def test_without_the_scope_it_sends_no_groups_and_the_provider_says_so(world, dex):
    dex.serve(preferredUsername="Kim", groups=["dev"])
    dex.add_to(world, allowedGroups=["dev"], scopes=["openid", "profile", "email"])
    assert "none of the groups" in refusal(dex.sign_in())
    assert "Add groups to scopes" in reconcile_provider(world)[1]


@pytest.mark.parametrize("is_verified", [True, False])
def test_a_user_with_no_preferred_name_needs_a_verified_address(world, dex, is_verified):
    dex.serve(emailVerified=is_verified)
    dex.add_to(world, allowedDomains=["example.org"])
    assert dex.sign_in().answer.status_code == (302 if is_verified else 403)
    assert world.admin.api("GET", "users/kim@example.org/").status_code == (200 if is_verified else 404)


@pytest.mark.parametrize(
    ("spec", "words"), [({"clientSecret": "wrong"}, "client ID and secret"), ({"scopes": ["roles"]}, "invalid_scope")]
)
def test_a_wrong_setting_is_named(world, dex, spec, words):
    dex.serve(preferredUsername="Kim")
    dex.add_to(world, allowEveryone=True, **spec)
    assert words in refusal(dex.sign_in())
