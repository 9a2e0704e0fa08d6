"""Passwords, second factors, and how often either can be guessed."""

import io

import pytest
from django.core.management import CommandError, call_command
from django.test import Client

from console.core.models import AuditEntry
from tests.contracts.test_secrets import database_dump
from tests.support.totp import code_for
from tests.support.world import PASSWORD

CODE_PAGE = "/accounts/login/code/"


def give_password(name, password=PASSWORD, **request):
    browser = Client(SERVER_NAME="localhost", **request)
    browser.answer = browser.post("/accounts/login/", {"login": name, "password": password})
    return browser


def is_in(browser):
    return browser.get("/tokens/").status_code == 200


def give_code(name, code):
    browser = give_password(name)
    browser.post(CODE_PAGE, {"code": code})
    return is_in(browser)


@pytest.fixture
def enrolled(world, django_capture_on_commit_callbacks):
    """ada's key and recovery codes."""
    pages = world.admin.pages
    assert pages.get("/accounts/2fa/on/")["Location"].startswith("/accounts/confirm/")
    pages.post("/accounts/confirm/", {"password": PASSWORD})
    key = pages.get("/accounts/2fa/on/").context["form"].secret
    assert pages.post("/accounts/2fa/on/", {"code": "abc"}).status_code == 200
    with django_capture_on_commit_callbacks(execute=True):
        shown = pages.post("/accounts/2fa/on/", {"code": code_for(key)}, follow=True)
    return key, shown.context["unused_codes"]


def test_a_password_alone_opens_neither_pages_nor_the_admin(world, enrolled):
    key, _ = enrolled
    browser = give_password("ada")
    assert browser.answer["Location"] == browser.post(CODE_PAGE)["Location"] == CODE_PAGE
    assert not is_in(browser) and browser.get("/admin/").status_code == 302
    browser.post(CODE_PAGE, {"code": (code := code_for(key))})
    assert browser.get("/admin/").status_code == 200
    assert not give_code("ada", code)
    actions = AuditEntry.objects.filter(subject_name="ada").values_list("action", flat=True)
    assert list(actions[:4]) == ["SignInFailed", "SignedIn", "RecoveryCodesIssued", "TwoFactorOn"]


def test_the_admins_own_form_signs_nobody_in(world):
    for browser in (Client(SERVER_NAME="localhost"), world.admin.pages, world.member.pages):
        browser.post("/admin/login/", {"username": "root", "password": PASSWORD})
        assert browser.session.get("_auth_user_id") != str(world.root.user.pk)


def test_recovery_codes_show_once_and_work_once(world, enrolled):
    key, codes = enrolled
    everything = database_dump() + world.admin.pages.get("/accounts/2fa/codes/").text
    assert len(codes) == 10 and key not in everything and f">{codes[0]}" not in everything
    assert world.root.pages.get("/admin/mfa/authenticator/").status_code == 404
    assert [give_code("ada", codes[0]) for _ in range(2)] == [True, False]
    world.admin.pages.post("/accounts/2fa/codes/new/")
    assert not give_code("ada", codes[1])
    world.admin.pages.post("/accounts/2fa/off/")
    assert is_in(give_password("ada"))


def test_guessing_codes_is_throttled(world, enrolled):
    for _ in range(5):
        assert not give_code("ada", "no")
    assert not give_code("ada", code_for(enrolled[0]))


@pytest.mark.parametrize("way", ["page", "api", "command"])
def test_a_lost_device_is_reset_by_someone_else(world, enrolled, way):
    route = "/users/ada/resettwofactor/"
    assert [each.api("POST", route).status_code for each in (world.admin, world.member, world.stranger)] == [
        409,
        404,
        404,
    ]
    assert world.root.get("users/ada/")["status"]["twoFactor"]
    if way == "command":
        call_command("resettwofactor", "ada", stdout=io.StringIO())
    else:
        world.root.pages.post(route) if way == "page" else world.root.api("POST", route)
    assert is_in(give_password("ada"))
    assert AuditEntry.objects.filter(action="TwoFactorReset").count() == 1
    with pytest.raises(CommandError, match="has no second factor"):
        call_command("resettwofactor", "ada")


def test_guesses_at_one_user_count_together_however_they_are_dressed(world):
    for number, name in enumerate(["sam", "SAM", " sam", "\u017fam", "Sam"]):
        give_password(name, "a guess", REMOTE_ADDR=f"192.0.2.{number}", HTTP_HOST=f"localhost:{8000 + number}")
    assert "Too many failed" in give_password("sam").answer.text
    assert is_in(give_password("ada"))


def test_guesses_from_one_address_count_together_whatever_it_claims(world):
    for number in range(10):
        give_password(f"secret-{number}", "a guess", HTTP_X_FORWARDED_FOR=f"192.0.2.{number}")
    assert not is_in(give_password("ada", HTTP_X_FORWARDED_FOR="192.0.2.99"))
    assert is_in(give_password("ada", REMOTE_ADDR="192.0.2.99"))
    give_password("ada", "a guess", REMOTE_ADDR="192.0.2.98")
    failures = AuditEntry.objects.filter(action="SignInFailed")
    assert list(failures.values_list("subject_name", "address")) == [("ada", "192.0.2.98")]


def test_no_page_may_run_a_script_that_is_not_a_file_of_the_console(world):
    for url in ("/", "/accounts/login/", "/admin/", "/api/v1/docs/", "/missing/"):
        answer = world.root.pages.get(url)
        policy = dict(each.split(" ", 1) for each in answer["Content-Security-Policy"].split("; "))
        assert policy["script-src"] == policy["connect-src"] == policy["form-action"] == "'self'"
        assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
        assert "<script>" not in answer.text
