from django.test import Client

from console.core.models import AuditEntry
from tests.support.world import PASSWORD


def sign_in(name):
    browser = Client(SERVER_NAME="localhost")
    browser.post("/accounts/login/", {"login": name, "password": PASSWORD})
    return browser


def test_disabling_ends_a_session_for_good(world):
    for _ in range(2):
        browser = sign_in("mel")
        world.admin.patch("users/mel/", displayName="Mel")
        assert browser.get("/tokens/").status_code == 200
        world.admin.patch("users/mel/", enabled=False)
        world.admin.patch("users/mel/", enabled=True)
        assert browser.get("/tokens/").status_code == 302
    assert world.admin.pages.get("/tokens/").status_code == 200


def test_a_disabled_users_try_is_audited(world):
    world.admin.patch("users/mel/", enabled=False)
    assert sign_in("mel").get("/tokens/").status_code == 302
    entry = AuditEntry.objects.get(action="SignInFailed")
    assert (entry.subject_name, entry.message, entry.address) == ("mel", "Tried to sign in while disabled", "127.0.0.1")
