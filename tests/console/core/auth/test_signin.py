"""Passwords, sessions, and the throttling of guesses."""

import pytest
from django.test import Client

from console.core.models import AuditEntry
from tests.support.forms import submit
from tests.support.world import PASSWORD

from .browsers import is_signed_in, submit_password


def test_the_admins_own_form_signs_nobody_in(world):
    for browser in (Client(SERVER_NAME="localhost"), world.admin.pages, world.member.pages):
        browser.post("/admin/login/", {"username": "root", "password": PASSWORD})
        assert browser.session.get("_auth_user_id") != str(world.root.user.pk)


def test_guesses_at_one_user_count_together_however_the_name_is_spelt(world):
    for number, name in enumerate(["sam", "SAM", " sam", "\u017fam", "Sam"]):
        submit_password(name, "a guess", REMOTE_ADDR=f"192.0.2.{number}", HTTP_HOST=f"localhost:{8000 + number}")
    assert "Too many failed" in submit_password("sam").answer.text
    assert is_signed_in(submit_password("ada"))


def test_guesses_from_one_address_count_together_whatever_it_claims(world):
    for number in range(10):
        submit_password(f"secret-{number}", "a guess", HTTP_X_FORWARDED_FOR=f"192.0.2.{number}")
    assert not is_signed_in(submit_password("ada", HTTP_X_FORWARDED_FOR="192.0.2.99"))
    assert is_signed_in(submit_password("ada", REMOTE_ADDR="192.0.2.99"))
    submit_password("ada", "a guess", REMOTE_ADDR="192.0.2.98")
    failures = AuditEntry.objects.filter(action="SignInFailed")
    assert list(failures.values_list("subject_name", "address")) == [("ada", "192.0.2.98")]


@pytest.mark.slow
def test_disabling_ends_a_session_for_good(world):
    for _ in range(2):
        browser = submit_password("mel")
        world.admin.patch("users/mel/", displayName="Mel")
        assert browser.get("/tokens/").status_code == 200
        world.admin.patch("users/mel/", enabled=False)
        world.admin.patch("users/mel/", enabled=True)
        assert browser.get("/tokens/").status_code == 302
    assert world.admin.pages.get("/tokens/").status_code == 200


def test_a_disabled_users_attempt_is_audited(world):
    world.admin.patch("users/mel/", enabled=False)
    assert submit_password("mel").get("/tokens/").status_code == 302
    entry = AuditEntry.objects.get(action="SignInFailed")
    assert (entry.subject_name, entry.message, entry.address) == ("mel", "Tried to sign in while disabled", "127.0.0.1")


def can_sign_in(name, password):
    browser = submit_password(name, password)
    return browser.answer.status_code == 302 and browser.get("/").status_code == 200


def test_sign_in_ignores_the_case_of_the_name_only(world):
    assert can_sign_in("Ada", PASSWORD)
    assert not can_sign_in("ada", PASSWORD.upper())
    assert not can_sign_in("nobody", PASSWORD)


def test_guessing_is_throttled(world):
    for _ in range(6):
        can_sign_in("ada", "a guess")
    assert not can_sign_in("ada", PASSWORD)


def test_the_admin_uses_the_consoles_sign_in_page(db):
    assert Client(SERVER_NAME="localhost").get("/admin/login/")["Location"].startswith("/accounts/login/")


def test_a_disabled_user_loses_token_session_and_password(world):
    assert world.admin.patch("users/mel/", enabled=False).json()["status"]["phase"] == "Disabled"
    assert world.member.api("GET", "tokens/").status_code == 401
    assert world.member.pages.get("/").status_code == 302
    assert not can_sign_in("mel", PASSWORD)


def test_a_member_changes_their_own_password_and_stays_signed_in(world):
    new = "a quite different one"
    submit(world.member, "/accounts/password/", oldpassword=PASSWORD, password1=new, password2=new)
    assert world.member.pages.get("/").status_code == 200
    assert can_sign_in("mel", new)
    assert world.admin.pages.get("/admin/password_change/")["Location"] == "/accounts/password/"
    assert "Changed password" in world.admin.api("GET", "events/?name=mel").text
