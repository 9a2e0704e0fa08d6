import io

import pytest
from django.core.management import CommandError, call_command

from console.core.models import AuditEntry
from tests.contracts.test_secrets import database_dump
from tests.support.totp import code_for
from tests.support.world import PASSWORD

from .browsers import is_signed_in, submit_password

CODE_PAGE = "/accounts/login/code/"


def signs_in_with_code(name, code):
    browser = submit_password(name)
    browser.post(CODE_PAGE, {"code": code})
    return is_signed_in(browser)


@pytest.fixture
def enrolled(world, django_capture_on_commit_callbacks):
    """Turns on ada's second factor, and returns her key and recovery codes."""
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
    browser = submit_password("ada")
    assert browser.answer["Location"] == browser.post(CODE_PAGE)["Location"] == CODE_PAGE
    assert not is_signed_in(browser) and browser.get("/admin/").status_code == 302
    browser.post(CODE_PAGE, {"code": (code := code_for(key))})
    assert browser.get("/admin/").status_code == 200
    assert not signs_in_with_code("ada", code)
    actions = AuditEntry.objects.filter(subject_name="ada").values_list("action", flat=True)
    assert list(actions[:4]) == ["SignInFailed", "SignedIn", "RecoveryCodesIssued", "TwoFactorOn"]


@pytest.mark.slow
def test_recovery_codes_show_once_and_work_once(world, enrolled):
    key, codes = enrolled
    everything = database_dump() + world.admin.pages.get("/accounts/2fa/codes/").text
    assert len(codes) == 10 and key not in everything and f">{codes[0]}" not in everything
    assert world.root.pages.get("/admin/mfa/authenticator/").status_code == 404
    assert [signs_in_with_code("ada", codes[0]) for _ in range(2)] == [True, False]
    world.admin.pages.post("/accounts/2fa/codes/new/")
    assert not signs_in_with_code("ada", codes[1])
    world.admin.pages.post("/accounts/2fa/off/")
    assert is_signed_in(submit_password("ada"))


def test_guessing_codes_is_throttled(world, enrolled):
    for _ in range(5):
        assert not signs_in_with_code("ada", "no")
    assert not signs_in_with_code("ada", code_for(enrolled[0]))


@pytest.mark.parametrize("way", ["page", "api", "command"])
def test_a_lost_device_is_reset_by_someone_else(world, enrolled, way):
    route = "/users/ada/resettwofactor/"
    assert [person.api("POST", route).status_code for person in (world.admin, world.member, world.stranger)] == [
        409,
        404,
        404,
    ]
    assert world.root.get("users/ada/")["status"]["twoFactor"]
    if way == "command":
        call_command("resettwofactor", "ada", stdout=io.StringIO())
    elif way == "page":
        world.root.pages.post(route)
    else:
        world.root.api("POST", route)
    assert is_signed_in(submit_password("ada"))
    assert AuditEntry.objects.filter(action="TwoFactorReset").count() == 1
    with pytest.raises(CommandError, match="has no second factor"):
        call_command("resettwofactor", "ada")
