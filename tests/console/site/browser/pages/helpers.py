import html
import json
import re

from tests.support.forms import inputs_of
from tests.support.waiting import eventually

SHOP, CLUSTER = "/projects/shop/namespaces/shop/", "/clusters/far/"
HERE, ALL = f"{SHOP}resources/", f"{CLUSTER}resources/"
HTMX = {"HX-Request": "true"}
MARKUP = "<img src=x onerror=alert(1)>"


def words(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", answer.text.partition("<main")[2])).split())


def read(person, url):
    answer = person.get(url)
    assert answer.status_code == 200, words(answer)
    return words(answer)


def until(person, url, expected):
    eventually(lambda: expected in words(person.get(url)), what=lambda: words(person.get(url)))


def send(person, page, change=None, **fields):
    """Sends the page's form again, perhaps with a replacement in its text."""
    form = {name: values[-1] for name, values in inputs_of(page.text).items()} | fields
    if change:
        assert change[0] in form["text"], form["text"]
        form["text"] = form["text"].replace(*change)
    return person.post(page.url, data=form)


def save(person, url, change=None, **fields):
    reviewed = send(person, person.get(url), change, **fields)
    assert reviewed.status_code == 200, words(reviewed)
    saved = send(person, reviewed, save="true")
    assert saved.is_redirect, words(saved)
    return words(reviewed)


def audited(site, action):
    entries = (item["spec"] for item in site.console.get("audit/?limit=1000")["items"])
    return [(entry["userName"], entry["message"]) for entry in entries if entry["action"] == action]


def make(site, kind, name, api="v1", namespace="shop", meta=None, **body):
    meta = {"name": name, "namespace": namespace, **(meta or {})}
    site.admin.create({"apiVersion": api, "kind": kind, "metadata": meta, **body})


def set_status(shop, *target, **status):
    shop("patch", *target, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))
