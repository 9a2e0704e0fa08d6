"""Signs in through the pages, as a browser does."""

from django.test import Client

from tests.support.world import PASSWORD


def submit_password(name, password=PASSWORD, **request):
    browser = Client(SERVER_NAME="localhost", **request)
    browser.answer = browser.post("/accounts/login/", {"login": name, "password": password})
    return browser


def is_signed_in(browser):
    return browser.get("/tokens/").status_code == 200
