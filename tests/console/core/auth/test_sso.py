"""Single sign-on, against a provider on loopback."""

import base64
import hashlib
import html
import socket
import ssl
from datetime import timedelta
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests
from allauth.mfa.totp.internal.auth import TOTP
from django.test import Client
from django.utils import timezone

from clusters.pki import certificates
from console.core.auth.sso import accounts, client
from console.core.models import AuditEntry, IdentityProvider, Token, User
from console.core.resource.queue import wake
from tenancy.models import Namespace, Project
from tests.contracts.test_secrets import database_dump
from tests.support.forms import submit
from tests.support.oidc import Provider
from tests.support.world import PASSWORD, errors, reconcile_due

START, ROUTE = "/accounts/oidc/corp/login/", "identityproviders/corp/"
GROUPS = "spec.allowedGroups"
DISCOVERY = "/.well-known/openid-configuration"


@pytest.fixture(scope="module")
def running():
    with Provider() as provider:
        yield provider


@pytest.fixture
def corp(running, world):
    running.response_overrides.clear()
    running.client = running.register(f"http://localhost{START}callback/")
    world.root.create("identityproviders/", "corp", displayName="Corp", allowEveryone=True, **running.client)
    return running


def sign_in(provider, subject="u1", query="", **claims):
    provider.set_claims(subject, **{"preferred_username": "Kim", **claims})
    browser = Client(SERVER_NAME="localhost")
    browser.sent_to = browser.get(START + query)["Location"]
    browser.callback = provider.authorize(browser.sent_to, sub=subject)
    browser.answer = browser.get(browser.callback)
    return browser


def refusal(browser):
    assert browser.get("/").status_code == 302
    return html.unescape(browser.answer.text)


def token_of(browser):
    secret = browser.post("/tokens/_new/", {"ttl_days": 365}).context["object"].secret
    return Client(SERVER_NAME="localhost", headers={"Authorization": f"Bearer {secret}"})


def reconcile_provider(world):
    wake(IdentityProvider.objects.get())
    IdentityProvider.objects.update(due_at="2000-01-01T00:00Z")
    reconcile_due(IdentityProvider)
    status = world.root.get(ROUTE)["status"]
    return status["phase"], next(each["message"] for each in status["conditions"] if each["type"] == "Ready")


def test_a_first_sign_in_makes_a_member_with_no_password(world, corp):
    assert "Continue with Corp" in Client(SERVER_NAME="localhost").get("/accounts/login/").text
    browser = sign_in(corp, query="?next=/tokens/", name="Kim Lee", groups=["dev"], is_superuser=True)
    assert (browser.answer["Location"], browser.get("/tokens/").status_code) == ("/tokens/", 200)
    assert browser.session.get_expiry_age() <= 12 * 3600
    spec = world.admin.get("users/kim/")["spec"]
    assert (spec["displayName"], spec["groups"], spec["identityProviderName"]) == ("Kim Lee", ["dev"], "corp")
    assert not (spec["superuser"] or spec["administrator"])
    assert AuditEntry.objects.filter(action="SignedIn", user_name="kim", address="127.0.0.1").exists()


def test_the_flow_uses_pkce_and_keeps_the_client_secret_private(corp):
    browser = sign_in(corp)
    verifier = corp.token_requests[-1]["code_verifier"].encode()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier).digest()).rstrip(b"=").decode()
    assert dict(parse_qsl(urlsplit(browser.sent_to).query))["code_challenge"] == challenge
    assert corp.client["clientSecret"] not in database_dump() + browser.sent_to


def test_a_providers_user_can_have_no_password_and_cannot_be_a_superuser(world, corp):
    browser = sign_in(corp)
    assert "spec.superuser" in errors(world.root.patch("users/kim/", superuser=True))
    assert "spec.password" in errors(world.root.patch("users/kim/", password=PASSWORD))
    assert [browser.get(f"/accounts/{page}/").status_code for page in ("password", "2fa/on")] == [403, 403]


@pytest.mark.slow
def test_only_the_provider_changes_a_users_groups(world, corp):
    sign_in(corp, groups=["dev"])
    assert submit(world.admin, "/users/kim/edit/").status_code == 302
    assert world.admin.patch("users/kim/", groups=["boss"]).status_code == 400
    assert world.admin.get("users/kim/")["spec"]["groups"] == ["dev"]


def test_a_sign_in_never_redirects_to_another_site(corp):
    assert sign_in(corp, query="?next=https://elsewhere.invalid/").answer["Location"] == "/"


@pytest.mark.slow
def test_a_name_never_opens_someone_elses_account(world, corp):
    for name in ("root", "ADA", "sam"):
        assert "already has the name" in refusal(sign_in(corp, preferred_username=name))
    sign_in(corp)
    assert "already has the name 'kim'" in refusal(sign_in(corp, "u2"))
    renamed = sign_in(corp, preferred_username="root")
    assert renamed.get("/").context["user"].name == "kim"
    assert AuditEntry.objects.filter(action="SignInFailed").count() == 4
    world.root.patch(ROUTE, usernamePrefix="corp.")
    assert sign_in(corp, "u3", preferred_username="root").get("/").context["user"].name == "corp.root"


@pytest.mark.slow
def test_an_administrator_joins_an_account_to_a_subject(world, corp):
    link = {"identityProviderName": "corp", "subject": "u1"}
    assert "spec.identityProviderName" in errors(world.admin.patch("users/ada/", **link))
    assert "spec.identityProviderName" in errors(world.stranger.try_create("users/", "spy", **link))
    assert "spec.subject" in errors(world.admin.patch("users/mel/", identityProviderName="corp"))
    assert submit(world.admin, "/users/_new/", name="plain").status_code == 302
    TOTP.activate(world.member.user, "A" * 32)
    assert submit(world.admin, "/users/mel/edit/", identity_provider="corp", subject="u1").status_code == 302
    assert world.member.pages.get("/").status_code == 302
    assert not User.objects.get(name="mel").has_usable_password()
    assert sign_in(corp, groups=["dev"]).get("/").context["user"].name == "mel"
    assert "user 'mel'" in errors(world.admin.patch("users/plain/", **link))["spec.subject"]

    exported = world.root.api("GET", "tenants/default/export/").text
    assert "spec.clientSecret" in exported and corp.client["clientSecret"] not in exported
    assert world.admin.patch("users/mel/", identityProviderName=None, subject=None).json()["spec"]["groups"] == []
    assert world.root.api("POST", "apply/", exported).status_code == 200
    assert sign_in(corp).get("/").context["user"].name == "mel"


def test_a_name_that_a_platform_awaits_gives_no_role(world, corp):
    world.root.api("DELETE", ROUTE)
    world.root.create("platforms/", "new", tenantID="new", administrators=["kim"])
    world.root.create("identityproviders/", "corp", tenantID="new", allowEveryone=True, **corp.client)
    sign_in(corp)
    assert (User.objects.get(name="kim").tenant.name, User.objects.get(name="kim").is_staff) == ("new", False)


@pytest.mark.slow
def test_claims_that_name_nobody_are_refused_with_the_reason(world, corp):
    assert "sent no 'preferred_username'" in refusal(sign_in(corp, preferred_username=None))
    markup = sign_in(corp, preferred_username="<b>kim</b>")
    assert "cannot be a user name" in refusal(markup) and "<b>" not in markup.answer.text
    world.root.patch(ROUTE, usernameClaim="email", groupsClaim="realm.roles")
    assert "has not verified" in refusal(sign_in(corp, email="kim@example.org", email_verified=False))
    sign_in(corp, email="kim@example.org", realm={"roles": ["b", "a", "a", 7, {}, "ad\x00mins", "x" * 300]})
    assert User.objects.get(name="kim@example.org").groups == ["a", "b"]


@pytest.mark.slow
def test_project_roles_go_with_the_group_and_those_given_by_hand_stay(world, corp):
    world.admin.create("projects/", "shop", memberGroups=["dev"], viewerGroups=["all"])
    world.admin.create("projects/", "cart", parentProjectName="shop")
    world.stranger.create("projects/", "theirs", memberGroups=["dev"])
    api = token_of(sign_in(corp, groups=["dev", "all"]))
    world.admin.create("projects/", "bank", members=["kim"], memberGroups=["dev"])

    def roles():
        seen = {name: each["role"] for name, each in api.get("/api/v1/portal/").json()["extension"].items()}
        bound = {each.name: role[0] for each in Project.objects.all() if (role := each.roles().get("kim"))}
        assert seen == bound
        return seen

    assert roles() == {"shop": "member", "cart": "member", "bank": "member"}
    assert "Through dev" in world.admin.pages.get("/projects/cart/people/").text
    sign_in(corp, groups="all")
    assert roles() == {"shop": "viewer", "cart": "viewer", "bank": "member"}
    world.admin.patch("projects/shop/", viewerGroups=[])
    assert roles() == {"bank": "member"}


@pytest.mark.slow
def test_a_change_of_groups_reaches_the_bindings_of_namespaces(world, corp):
    def wakes(change):
        Namespace.objects.update(due_at=None)
        change()
        return Namespace.objects.get().due_at is not None

    world.admin.create("clusters/", "c", rkeConfig={})
    world.admin.create("projects/", "shop", viewerGroups=["all"], clusters={"c": {}})
    world.admin.create("projects/shop/namespaces/", "web")
    assert wakes(lambda: sign_in(corp, groups=["all"]))
    assert not wakes(lambda: sign_in(corp, groups=["all"]))
    assert wakes(lambda: sign_in(corp))
    assert wakes(lambda: world.admin.patch("projects/shop/", viewerGroups=[]))


@pytest.mark.slow
def test_the_platform_role_goes_with_the_group_and_one_given_by_hand_stays(world, corp):
    def administers():
        return api.get("/api/v1/users/mel/").status_code == 200

    api = token_of(browser := sign_in(corp, groups=["ops"]))
    assert not administers()
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    assert administers() and browser.get("/admin/").status_code == 200
    assert world.admin.get("platforms/default/")["spec"]["administrators"] == ["ada"]
    locked_out = api.patch("/api/v1/platforms/default/", {"spec": {"administratorGroups": []}}, "application/json")
    assert list(errors(locked_out)) == ["spec.administratorGroups"]
    sign_in(corp, "u2", preferred_username="lou", groups=["ops"])
    assert User.objects.get(name="lou").is_staff
    sign_in(corp)
    assert not administers()
    sign_in(corp, groups=["ops"])
    world.admin.patch("users/kim/", administrator=True)
    sign_in(corp)
    assert administers()
    world.root.api("DELETE", "platforms/default/")
    assert not User.objects.filter(administrator_by_group=True).exists()


@pytest.mark.slow
def test_someone_outside_the_allowed_groups_is_refused(world, corp):
    world.root.patch(ROUTE, allowedGroups=["staff"])
    assert "none of the groups" in refusal(sign_in(corp, groups=["dev"]))
    assert not User.objects.filter(name="kim").exists()
    sign_in(corp, groups=["staff"])
    assert "none of the groups" in refusal(sign_in(corp))
    assert User.objects.get(name="kim").groups == []


@pytest.mark.slow
def test_a_disabled_user_is_refused(world, corp):
    sign_in(corp)
    world.admin.patch("users/kim/", enabled=False)
    assert sign_in(corp, groups=["staff"]).answer["Location"] == "/accounts/inactive/"
    assert AuditEntry.objects.filter(subject_name="kim").first().message == "Tried to sign in while disabled"


def test_a_disabled_provider_is_hidden(world, corp):
    world.root.patch(ROUTE, enabled=False)
    nobody = Client(SERVER_NAME="localhost")
    assert "Corp" not in nobody.get("/accounts/login/").text
    assert [nobody.get(url).status_code for url in (START, f"{START}callback/")] == [404, 404]


def test_a_provider_must_say_who_may_sign_in(world, corp):
    assert "or allow everyone" in errors(world.root.try_create("identityproviders/", "x", **corp.client))[GROUPS]
    assert world.root.patch(ROUTE, allowedGroups=["staff"]).json()["spec"]["allowEveryone"] is False
    assert list(errors(world.root.patch(ROUTE, allowedGroups=[]))) == [GROUPS]
    assert world.root.patch(ROUTE, allowedGroups=[], allowEveryone=True).status_code == 200
    assert "either everyone" in submit(world.root, f"/{ROUTE}edit/", allowed_groups="staff").text


@pytest.mark.slow
def test_an_allowed_domain_takes_only_verified_addresses(world, corp):
    changed = world.root.patch(ROUTE, allowedGroups=["guests"], allowedDomains=["@Example.org, example.net"])
    assert changed.json()["spec"]["allowedDomains"] == ["example.org", "example.net"]
    for claims in [
        {"email": "kim@example.org"},
        {"email": "kim@example.org", "email_verified": False},
        {"email": "kim@sub.example.org", "email_verified": True},
        {"email": "example.org", "email_verified": True},
        {"hd": "example.org"},
    ]:
        assert "no verified e-mail address" in refusal(sign_in(corp, **claims)), claims
    assert sign_in(corp, email="Kim@EXAMPLE.org", email_verified=True).get("/").status_code == 200
    assert sign_in(corp, "u2", preferred_username="lou", groups=["guests"]).get("/").status_code == 200


def test_at_google_the_domain_is_that_of_the_workspace(world):
    spec = {"issuer": accounts.GOOGLE, "clientID": "id", "allowedDomains": ["example.org"], "enabled": False}
    world.root.create("identityproviders/", "google", usernameClaim="email", **spec)
    private = {"sub": "1", "email": "kim@example.org", "email_verified": True}
    with pytest.raises(accounts.Refused):
        accounts.user_for(IdentityProvider.objects.get(), private)
    assert accounts.user_for(IdentityProvider.objects.get(), private | {"hd": "example.org"}).name == "kim@example.org"


@pytest.mark.slow
def test_groups_with_commas_between_them_must_be_quoted(world, corp):
    def save(typed):
        return submit(world.root, f"/{ROUTE}edit/", allowed_groups=typed, allow_everyone=None)

    for typed in ("eng, admins", "eng;admins", '"eng", "admins"'):
        assert "several groups?" in save(typed).text
    assert save('eng\r\n"Sales, north"\r\ncn=ops,ou=groups').status_code == 302
    assert submit(world.root, f"/{ROUTE}edit/").status_code == 302
    assert IdentityProvider.objects.get().allowed_groups == ["eng", "Sales, north", "cn=ops,ou=groups"]


def test_it_connects_to_the_address_that_was_checked(running, monkeypatch):
    lookups, resolve = [], socket.getaddrinfo

    def changing(host, *args, **options):
        if host == "sso.invalid":
            lookups.append(host)
            host = "127.0.0.1" if len(lookups) == 1 else "127.0.0.2"
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", changing)
    provider = IdentityProvider(issuer=f"http://sso.invalid:{running.port}")
    answer = client.session(provider).get(provider.discovery_url)
    assert (answer.json()["issuer"], lookups) == (provider.issuer, ["sso.invalid"])


@pytest.mark.slow
def test_groups_expire_for_someone_who_no_longer_signs_in(world, corp):
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    token_of(sign_in(corp, groups=["ops"]))
    for days, is_staff in ((29, True), (31, False)):
        User.objects.filter(name="kim").update(last_login=timezone.now() - timedelta(days=days))
        assert reconcile_provider(world)[0] == "Ready"
        assert Token.objects.get(user__name="kim").user.is_staff == is_staff


@pytest.mark.parametrize(
    ("change", "is_signed_in", "is_staff"),
    [
        ({"enabled": False}, False, False),
        ({"allowedGroups": ["dev"]}, False, False),
        ({"allowedGroups": ["ops"]}, False, True),
        ({"allowedDomains": []}, False, True),
        ({"allowedGroups": ["ops", "dev", "qa"], "displayName": "Other"}, True, True),
        ({"allowedGroups": [], "allowedDomains": [], "allowEveryone": True}, True, True),
    ],
)
@pytest.mark.slow
def test_shutting_people_out_ends_the_providers_sessions_and_their_groups(world, corp, change, is_signed_in, is_staff):
    audience = {"enabled": True, "allowedGroups": ["ops", "dev"], "allowedDomains": ["example.org"]}
    world.root.patch(ROUTE, **audience)
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    browser = sign_in(corp, groups=["ops"])
    api = token_of(browser)
    world.root.patch(ROUTE, **change)
    reconcile_due(IdentityProvider)
    assert (api.get(f"/api/v1/users/{world.admin.user.name}/").status_code == 200) == is_staff

    if not is_signed_in:
        world.root.patch(ROUTE, **audience)  # which brings no session back
    assert (browser.get("/tokens/").status_code == 200) == is_signed_in
    assert sign_in(corp, groups=["ops"]).get("/users/").status_code == 200


@pytest.mark.slow
def test_a_refused_sign_in_leaves_no_role_to_a_token(world, corp):
    world.admin.create("platforms/", "default", administratorGroups=["ops"])
    token_of(sign_in(corp, groups=["ops"]))
    world.root.patch(ROUTE, allowedGroups=["dev"])
    assert "none of the groups" in refusal(sign_in(corp, groups=["ops"]))
    assert not Token.objects.get(user__name="kim").user.is_staff


@pytest.mark.slow
def test_a_wrong_response_from_the_provider_signs_nobody_in(world, corp):
    for path, lie, said in [
        ("/userinfo", lambda info: {**info, "sub": "another"}, "no ID token for this person"),
        ("/userinfo", lambda info: [], "no valid answer"),
        ("/userinfo", lambda info: {**info, "sub": ""}, "no valid answer"),
        ("/userinfo", lambda info: {**info, "sub": "x" * 300}, "no valid answer"),
        ("/oauth2/token", lambda answer: {**answer, "id_token": None}, "no ID token for this person"),
        ("/oauth2/token", lambda answer: {**answer, "id_token": "nonsense"}, "no valid answer"),
        (DISCOVERY, lambda found: {**found, "token_endpoint": "http://127.0.0.1:1/"}, "without https"),
        (DISCOVERY, lambda found: {**found, "token_endpoint": "https://127.0.0.1:1/"}, "console's own machine"),
    ]:
        corp.response_overrides = {path: lie}
        assert said in refusal(sign_in(corp))


def test_a_broken_flow_is_explained(world, corp):
    other = Client(SERVER_NAME="localhost")
    assert "in another browser" in other.get(sign_in(corp).callback).text
    assert "cancelled" in other.get(f"{START}callback/?error=access_denied&{_state(other)}").text
    assert "invalid_scope" in other.get(f"{START}callback/?error=invalid_scope&{_state(other)}").text


def test_a_provider_with_users_cannot_be_deleted_or_change_its_issuer(world, corp):
    sign_in(corp)
    assert "user kim" in world.root.api("DELETE", ROUTE).json()["detail"]
    assert "spec.issuer" in errors(world.root.patch(ROUTE, issuer="https://other.invalid"))


@pytest.mark.slow
def test_a_wrong_issuer_or_secret_is_explained(world, corp):
    other = Client(SERVER_NAME="localhost")
    world.root.patch(ROUTE, issuer=f"{corp.issuer}/")
    assert reconcile_provider(world) == (
        "Unavailable",
        f"The provider calls itself {corp.issuer}. The issuer must be exactly that.",
    )
    assert "check its issuer" in refusal(sign_in(corp))
    submit(world.root, f"/{ROUTE}edit/", issuer=corp.issuer, new_secret="wrong")
    assert "client ID and secret" in refusal(sign_in(corp))
    world.root.patch(ROUTE, issuer="http://127.0.0.1:1")
    assert "Corp cannot be reached: connection refused" in other.get(START).text
    assert reconcile_provider(world)[1].endswith("connection refused.")


def _state(browser):
    return f"state={dict(parse_qsl(urlsplit(browser.get(START)['Location']).query))['state']}"


def test_only_a_superuser_adds_a_provider_and_only_a_valid_one(world):
    valid = {"issuer": "https://sso.invalid", "clientID": "moorage", "allowedGroups": ["staff"]}
    assert world.admin.try_create("identityproviders/", "x", **valid).status_code == 403
    for spec in [
        *({"issuer": issuer} for issuer in ("", "sso.invalid", "http://sso.invalid", "https://a:b@sso.invalid")),
        *({"issuer": issuer} for issuer in ("https://[:]", "https://sso.invalid:0", f"https://sso.invalid{DISCOVERY}")),
        {"caCertificate": "not PEM é"},
        {"usernamePrefix": "Corp "},
        {"groupDays": 0},
        {"allowedGroups": [" "]},
        {"allowedDomains": ["*.example.org"]},
        {"allowEveryone": True},
        {"allowedGroups": ["x" * 254]},
    ]:
        answer = world.root.try_create("identityproviders/", "x", **{**valid, **spec})
        assert list(errors(answer)) == [f"spec.{next(iter(spec))}"], spec


def test_a_private_authority_is_trusted_only_if_given(tmp_path):
    authority, context = certificates.new_authority("private"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    pair = certificates.issue(authority, certificates.Request("sso", names=("127.0.0.1",)))
    (tmp_path / "pair").write_text(pair.certificate + pair.key)
    context.load_cert_chain(tmp_path / "pair")
    with Provider(context) as secure:
        provider = IdentityProvider(issuer=f"https://127.0.0.1:{secure.port}")
        with pytest.raises(requests.exceptions.SSLError):
            client.session(provider).get(provider.discovery_url)
        provider.ca_certificate = authority.certificate
        assert client.session(provider).get(provider.discovery_url).json()["issuer"] == provider.issuer
