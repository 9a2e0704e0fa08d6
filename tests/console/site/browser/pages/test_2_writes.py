import html
import re

import pytest

from tests.support.forms import inputs_of
from tests.support.waiting import eventually

from .helpers import ALL, HERE, audited, make, read, send, set_status, words

pytestmark = pytest.mark.lab


def edit_url(site, name):
    make(site, "Gadget", name, "example.org/v1", spec={"size": 1, "note": "first"})
    return f"{HERE}gadgets.example.org/shop/{name}/edit/"


def spec(site, name):
    return site.admin.get("-n", "shop", "gadget", name)["spec"]


def test_a_new_object_is_reviewed_with_its_defaults_and_made_as_the_person(site, mel):
    url = f"{HERE}gadgets.example.org/_new/"
    eventually(lambda: "size: 0" in read(mel, url))
    typed = "apiVersion: example.org/v1\r\nkind: Gadget\r\nmetadata: {name: made}\r\nspec: {size: 2}\r\n"
    reviewed = send(mel, mel.get(url), text=typed)
    assert "+ colour: red" in words(reviewed) and not site.uid("-n", "shop", "gadget", "made")
    assert send(mel, reviewed, save="true").headers["Location"] == f"{HERE}gadgets.example.org/shop/made/"
    assert audited(site, "ClusterWritten").count(("mel", "POST /apis/example.org/v1/namespaces/shop/gadgets")) == 1
    assert "Moorage manages" not in read(mel, f"{HERE}gadgets.example.org/shop/made/")
    assert "already exists" in words(send(mel, mel.get(url), text=typed))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("size: 1", "size: 0"), "greater than or equal to 1"),
        (("size: 1", "sise: 1"), 'unknown field "spec.sise"'),
        (("size: 1", "size: [1"), "Line "),
        (("kind: Gadget", "kind: Secret"), "kind: Gadget."),
        (("name: wrong", "name: other"), "cannot be renamed"),
        (("namespace: shop", "namespace: vault"), "does not match the namespace"),
        (("metadata:", "metadata: 1\nrest:"), "needs metadata"),
    ],
)
def test_a_refused_edit_keeps_the_text(site, mel, change, message):
    url = f"{HERE}gadgets.example.org/shop/wrong/edit/"
    if not site.uid("-n", "shop", "gadget", "wrong"):
        edit_url(site, "wrong")
    answer = send(mel, mel.get(url), change, save="true")
    assert answer.is_client_error and message in words(answer), words(answer)
    assert change[1] in inputs_of(answer.text)["text"][0]


def test_only_the_text_that_was_reviewed_is_saved(site, mel):
    reviewed = send(mel, mel.get(edit_url(site, "twice")), ("size: 1", "size: 2"))
    again = send(mel, reviewed, ("size: 2", "size: 3"), save="true")
    assert "so it was not saved" in words(again) and spec(site, "twice")["size"] == 1
    assert send(mel, again, save="true").is_redirect and spec(site, "twice")["size"] == 3


def test_a_conflict_is_shown_and_loses_neither_side(site, shop, mel):
    reviewed = send(mel, mel.get(edit_url(site, "both")), ("size: 1", "size: 2  # mine"))
    shop("patch", "gadget", "both", "--type=merge", "-p", '{"spec": {"size": 9, "note": "theirs"}}')
    conflict = send(mel, reviewed, save="true")
    assert (conflict.status_code, spec(site, "both")["size"]) == (409, 9)
    assert "spec.size : yours is 2 , theirs is 9" in words(conflict) and "# mine" in words(conflict)
    assert send(mel, conflict, save="true").is_redirect
    assert spec(site, "both") == {"size": 2, "note": "theirs", "colour": "red"}


def test_a_change_of_status_is_no_conflict(site, shop, mel):
    shop("run", "quiet", "--image=x")
    reviewed = send(mel, mel.get(f"{HERE}pods/shop/quiet/edit/"), ("run: quiet", "run: loud"))
    set_status(shop, "pod", "quiet", message="New")
    assert send(mel, reviewed, save="true").is_redirect


def test_a_page_never_hits_a_later_object_of_the_same_name(site, shop, mel):
    url = edit_url(site, "again")
    pages = [send(mel, mel.get(url), ("size: 1", "size: 2")), mel.get(url.replace("/edit/", "/delete/"))]
    shop("delete", "gadget", "again")
    assert "size: 2" in (gone := words(send(mel, pages[0], save="true"))) and "was not found" in gone
    edit_url(site, "again")
    assert all("another has its name" in words(send(mel, page, save="true")) for page in pages)
    assert spec(site, "again")["size"] == 1


def test_a_deletion_that_loses_much_needs_the_name(site, people):
    site.admin("create", "namespace", "doomed")
    page = people["ada"].get(f"{ALL}namespaces/-/doomed/delete/")
    assert "not its name" in words(send(people["ada"], page, confirm="domed"))
    assert send(people["ada"], page, confirm="doomed").is_redirect
    eventually(lambda: not site.uid("namespace", "doomed"))


def test_a_name_may_have_any_character_that_kubernetes_allows(site, people):
    make(site, "ClusterRole", "a:b c?#ü", "rbac.authorization.k8s.io/v1")
    listed = people["ada"].get(f"{ALL}clusterroles.rbac.authorization.k8s.io/?search=a:b c?")
    url = html.unescape(re.search(r'class="name wraps" href="([^"]+)"', listed.text)[1])
    assert send(people["ada"], people["ada"].get(f"{url}delete/")).is_redirect


@pytest.mark.parametrize(("name", "start"), [("vic", HERE), ("aud", ALL)])
def test_a_viewer_does_none_of_the_writes_and_reads_no_secret(site, people, name, start):
    person, mine = people[name], f"kept-{name}"
    make(site, "ConfigMap", mine)
    make(site, "Secret", mine, stringData={"word": "hunter2"})
    uid, url = site.uid("-n", "shop", "configmap", mine), f"{start}configmaps/shop/{mine}/"
    assert not {"Edit", "Delete", "Create"} & {
        *read(person, url).split(),
        *read(person, f"{start}configmaps/").split(),
    }
    reviewed = send(
        people["mel"], people["mel"].get(f"{HERE}configmaps/shop/{mine}/edit/"), ("kind:", "data: {a: b}\nkind:")
    )
    form = {key: values[-1] for key, values in inputs_of(reviewed.text).items() if key != "csrfmiddlewaretoken"}
    for page in (f"{url}edit/", f"{url}delete/", f"{start}configmaps/_new/"):
        for answer in (
            person.get(page),
            person.post(page, data=form),
            person.post(page, data=form | {"save": "true"}),
        ):
            assert answer.status_code == 403, page
    assert site.admin.get("-n", "shop", "configmap", mine).get("data") is None and uid
    secret = f"{start}secrets/shop/{mine}/"
    answers = [person.get(each) for each in (f"{start}secrets/", secret, f"{secret}yaml/", f"{secret}edit/")]
    assert {answer.status_code for answer in (*answers, person.post(f"{secret}reveal/"))} == {403}
    assert "which you may not read" in read(person, start.replace("resources", "releases"))
