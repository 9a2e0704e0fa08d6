"""A form acts once. tests/contracts/test_every_form.py checks every form; these tests check the details."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.cache import cache
from django.db import connection
from django.test import Client
from django.utils import timezone

from console.core.models import Submission, Token
from console.core.ops import retention
from console.core.pages import once
from tests.contracts.test_secrets import database_dump
from tests.support.forms import inputs
from tests.support.world import PASSWORD

NEW_TOKEN = "/tokens/_new/"


def tokens():
    return Token.objects.filter(description="ci")


@pytest.mark.parametrize("url", [NEW_TOKEN, "/admin/core/token/add/"])
def test_a_token_form_that_is_sent_again_shows_the_one_token(world, url):
    data = inputs(world.root, url) | {"description": "ci", "tenant": world.tenant.pk}
    first = world.root.pages.post(url, data)
    secret = first.context["object"].secret
    cache.clear()
    second = world.root.pages.post(url, data)
    assert (second.text, "no-store" in second["Cache-Control"]) == (first.text, True)
    assert tokens().get() == Token.find(secret)
    stored = database_dump() + repr(bytes(Submission.objects.get().answer))
    assert secret not in stored and data["_form"][0] not in stored


def test_a_late_repeat_is_told_so_and_shows_no_secret(world):
    data = inputs(world.admin, NEW_TOKEN) | {"description": "ci"}
    secret = world.admin.pages.post(NEW_TOKEN, data).context["object"].secret
    Submission.objects.update(finished_at=timezone.now() - timedelta(minutes=2))
    late = world.admin.pages.post(NEW_TOKEN, data)
    assert (late.status_code, "was sent already" in late.text, secret in late.text) == (409, True, False)
    retention.delete_expired()
    assert (Submission.objects.get().answer, tokens().count()) == (None, 1)
    Submission.objects.update(created_at=timezone.now() - timedelta(days=31))
    retention.delete_expired()
    assert not Submission.objects.exists()


def test_another_user_never_gets_the_stored_response(world):
    data = inputs(world.admin, NEW_TOKEN) | {"description": "ci"}
    secret = world.admin.pages.post(NEW_TOKEN, data).context["object"].secret
    assert secret not in world.member.pages.post(NEW_TOKEN, data).text


@pytest.mark.django_db(transaction=True)
def test_copies_that_arrive_together_make_one_token(world):
    data, together = inputs(world.admin, NEW_TOKEN) | {"description": "ci"}, threading.Barrier(4)

    def send(_):
        browser = Client(SERVER_NAME="localhost")
        browser.cookies.update(world.admin.pages.cookies)
        together.wait()
        try:
            return browser.post(NEW_TOKEN, data).text
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as threads:
        [answer] = set(threads.map(send, range(4)))
    assert tokens().get().name in answer


def test_a_repeat_of_an_unfinished_submission_is_not_carried_out(world):
    data = inputs(world.admin, NEW_TOKEN) | {"description": "ci"}
    world.admin.pages.post(NEW_TOKEN, data)
    Submission.objects.update(finished_at=None, answer=None, created_at=timezone.now() - once.MAX_WAIT)
    assert "has not finished" in world.admin.pages.post(NEW_TOKEN, data).text
    assert tokens().count() == 1


def test_a_second_create_leads_to_the_object_and_says_why(world):
    data = inputs(world.admin, "/users/_new/") | {"name": "kim", "new_password": PASSWORD}
    world.admin.pages.post("/users/_new/", data)
    again = world.admin.pages.post("/users/_new/", data, follow=True)
    assert (again.redirect_chain, once.REPEATED in again.text) == ([("/users/kim/", 302)], True)


def test_a_form_that_was_refused_or_changed_is_carried_out(world):
    data = inputs(world.admin, "/users/_new/") | {"name": "mel"}
    assert world.admin.pages.post("/users/_new/", data).status_code == 400
    world.admin.api("DELETE", "users/mel/")
    assert world.admin.pages.post("/users/_new/", data)["Location"] == "/users/mel/"
    assert world.admin.pages.post("/users/_new/", data | {"name": "kim"})["Location"] == "/users/kim/"


def test_a_second_join_token_form_leaves_the_copied_token_alive(world):
    world.admin.create("edgeclusters/", "far")
    data = inputs(world.admin, "/edgeclusters/far/")
    first, second = (world.admin.pages.post("/edgeclusters/far/token/", data) for _ in range(2))
    assert (first.status_code, second.text) == (200, first.text)
