import asyncio
import csv
import io
import json
from ipaddress import ip_network

import pytest
from django.core.management import CommandError, call_command
from django.db import IntegrityError, transaction

from console.core.audit import export
from console.core.models import AuditEntry, Event, Tenant, User
from console.core.resource import writes
from console.core.values import origin
from console.site.server.proxies import BehindProxies
from tests.contracts.routes import admin_url
from tests.support.forms import submit
from tests.support.world import errors, kubeconfig_text

pytestmark = pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume asynchronous")
MANIFEST = "{apiVersion: moorage.io/v1, kind: User, metadata: {name: mel}, spec: {displayName: Applied}}"


def latest(person, query=""):
    return person.get(f"audit/?limit=1&{query}")["items"][0]["spec"]


def renamed(old, new):
    return [{"field": "spec.displayName", "old": old, "new": new}]


@pytest.mark.slow
def test_every_channel_records_the_user_the_address_and_the_changes(world):
    def seen():
        entry = latest(world.admin)
        assert (entry["userName"], entry["address"], entry["involvedObject"]["name"]) == ("ada", "127.0.0.1", "mel")
        return entry["channel"], entry["tokenName"], entry["changes"]

    submit(world.admin, "/users/mel/edit/", display_name="Page")
    assert seen() == ("page", "", renamed(None, "Page"))
    submit(world.admin, admin_url(world.member.user, "change"), display_name="Admin")
    assert seen() == ("admin", "", renamed("Page", "Admin"))
    world.admin.patch("users/mel/", displayName="API")
    assert seen() == ("api", world.admin.token.name, renamed("Admin", "API"))
    world.admin.api("POST", "apply/", MANIFEST)
    assert seen() == ("api", world.admin.token.name, renamed("API", "Applied"))
    world.admin.api("DELETE", "users/mel/")
    assert seen()[2][:1] == renamed("Applied", None)


def test_commands_are_recorded(world, monkeypatch):
    monkeypatch.setattr("console.core.management.commands.changepassword.getpass", lambda prompt: typed)
    with origin.coming_from(origin.Origin(origin.COMMAND)):
        call_command("token", "mel", stdout=io.StringIO())
        typed = "123"
        with pytest.raises(CommandError, match="too short"):
            call_command("changepassword", "mel")
        typed = "a quite different one"
        call_command("changepassword", "mel", stdout=io.StringIO())
    password, token = AuditEntry.objects.filter(channel="command")
    assert (token.subject_kind, token.action, token.address) == ("Token", "Created", None)
    assert password.changes == [{"field": "spec.password", "old": "(secret)", "new": "(secret)", "secret": True}]
    assert User.objects.get(name="mel").check_password(typed)


def test_a_request_that_saves_nothing_records_nothing(world):
    before = AuditEntry.objects.count()
    assert world.admin.api("POST", "apply/?dryRun=true", MANIFEST).json()["items"][0]["action"] == "update"
    assert world.admin.api("POST", "apply/", f"{MANIFEST}\n---\nkind: Nonsense").status_code == 400
    assert world.admin.patch("users/mel/", enabled=True).status_code == 200
    assert AuditEntry.objects.count() == before


def test_a_changed_secret_is_recorded_without_its_value(world):
    world.admin.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text(token="first-secret")})
    world.admin.patch("clusters/far/", importedConfig={"kubeconfig": kubeconfig_text(token="second-secret")})
    [change] = latest(world.admin)["changes"]
    assert (change["old"], change["new"], change["secret"]) == ("(secret)", "(secret)", True)
    everything = str(list(AuditEntry.objects.values()))
    for secret in ("first-secret", "second-secret", world.member.user.password, world.member.token.digest):
        assert secret not in everything


def test_a_large_change_is_truncated_to_what_differs(world):
    names = [writes.save(None, User(name=f"{n}{'x' * 140}", tenant=world.tenant)).name for n in range(9)]
    world.admin.create("projects/", "shop", members=names)
    world.admin.patch("projects/shop/", members=[*names[:-1], "mel"])
    assert latest(world.admin)["changes"] == [{"field": "spec.members", "old": [names[-1], "…"], "new": ["mel", "…"]}]
    data = {"a": "x" * 50_000, **{f"key{n}": "v" for n in range(300)}}
    world.admin.api("POST", "configmaps/", {"metadata": {"name": "big"}, "data": data})
    first, *_, last = latest(world.admin)["changes"]
    assert len(first["new"]) < 1100 and "50,000 characters" in first["new"]
    assert last["new"] == "101 more changes"


def test_a_resulting_write_names_the_user_who_caused_it(world):
    world.admin.create("projects/", "shop", members=["mel"])
    world.admin.api("DELETE", "users/mel/")
    entry = latest(world.admin, "kind=project")
    assert (entry["userName"], entry["changes"]) == ("ada", [{"field": "spec.members", "old": ["mel"], "new": None}])


def test_an_event_is_audited_only_if_someone_caused_it(world):
    Event.record(world.admin.user, "Seen", "By a worker")
    with origin.coming_from(origin.Origin("kubectl", "::ffff:192.0.2.7")):
        Event.record(world.admin.user, "Handed", "A secret", actor=world.admin.user)
    assert world.admin.get("audit/?action=seen")["count"] == 0
    assert latest(world.admin, "action=handed&address=192.0.2.0/24")["address"] == "192.0.2.7"


def test_only_administrators_read_the_trail_and_only_of_their_tenant(world):
    def tenants(person, query=""):
        return {each["spec"]["tenantID"] for each in person.get(f"audit/{query}")["items"]}

    assert (tenants(world.admin), tenants(world.stranger)) == ({"default"}, {"other"})
    assert (tenants(world.root), tenants(world.admin, "?tenant=other")) == ({"default", "other"}, set())
    theirs = AuditEntry.objects.filter(subject_name="sam").first()
    assert world.admin.api("GET", f"audit/{theirs.uid}/").status_code == 404
    assert world.admin.pages.get(admin_url(theirs, "change")).status_code == 302
    assert "sam" not in b"".join(world.admin.api("GET", "audit/export/csv/")).decode()
    for url in ("/audit/", "/audit/export/csv/"):
        assert world.member.pages.get(url).status_code == world.member.api("GET", url).status_code == 403


def test_an_entry_cannot_be_edited(world):
    entry = AuditEntry.objects.filter(subject_name="sam").first()
    for method in ("PATCH", "PUT", "DELETE"):
        assert world.root.api(method, f"audit/{entry.uid}/", {}).status_code == 405
    assert world.root.pages.get(admin_url(entry, "change")).status_code == 200
    for view in ("change", "delete"):
        assert world.root.pages.post(admin_url(entry, view), {"post": "yes"}).status_code == 403
    for edit in (entry.save, entry.delete):
        with pytest.raises(IntegrityError, match="cannot be edited"), transaction.atomic():
            edit()


def test_an_entry_outlives_its_tenant_and_is_hidden_from_a_new_one_of_that_name(world):
    entry = AuditEntry.objects.filter(subject_name="sam").first()
    for route in ("users/sam/", "tenants/other/"):
        assert world.root.api("DELETE", route).status_code == 204
    writes.save(None, Tenant(name="other"))
    heir = writes.save(None, User(name="heir", tenant=Tenant.objects.get(name="other"), is_administrator=True))
    assert AuditEntry.objects.filter(pk=entry.pk).exists()
    assert not AuditEntry.objects.for_user(heir).filter(subject_name="sam").exists()


def test_the_api_and_the_page_filter_alike(world):
    world.admin.patch("users/mel/", displayName="Needle")
    for query, count in {
        "search=needle": 1,
        "user=ADA&action=updated&kind=user&name=mel&channel=api&address=127.0.0.1": 1,
        "search=needle&since=2001-01-01&before=2999-01-01T00:00:00Z": 1,
        "before=2001-01-01": 0,
        "address=::/0": 0,
    }.items():
        assert world.admin.get(f"audit/?{query}")["count"] == count, query
        assert len(world.admin.pages.get(f"/audit/?{query}").context["entries"]) == count, query


def test_an_export_with_a_bad_filter_or_format_is_refused(world):
    assert list(errors(world.admin.api("GET", "audit/export/csv/?since=soon&address=here"))) == ["address", "since"]
    assert world.admin.pages.get("/audit/export/csv/?since=soon").status_code == 400
    assert world.admin.api("GET", "audit/export/xls/").status_code == 404


def test_exports_hold_all_that_matches_and_no_formula(world, monkeypatch):
    monkeypatch.setattr(export, "BATCH_SIZE", 2)
    messages = ["=1+1", "@SUM(A1)", 'with "quotes",\nand a line', "-2", "é"]
    for message in messages:
        Event.record(world.member.user, "Noted", message, actor=world.admin.user)
    text = b"".join(world.admin.pages.get("/audit/export/csv/?action=Noted")).decode()
    cells = [row["message"] for row in csv.DictReader(io.StringIO(text))]
    assert cells == ["'=1+1", "'@SUM(A1)", messages[2], "'-2", "é"]
    lines = b"".join(world.admin.api("GET", "audit/export/jsonl/?action=Noted")).splitlines()
    assert [json.loads(line)["message"] for line in lines] == messages
    assert world.admin.get("audit/?action=AuditExported")["count"] == 2


@pytest.mark.parametrize(
    ("peer", "forwarded", "client", "scheme"),
    [
        ("198.51.100.9", "192.0.2.1", "198.51.100.9", "http"),
        ("127.0.0.1", "192.0.2.1", "127.0.0.1", "https"),
        ("10.0.0.2", "192.0.2.1", "192.0.2.1", "https"),
        ("10.0.0.2", "203.0.113.66, 192.0.2.1, 10.0.0.3", "192.0.2.1", "https"),
    ],
)
def test_only_a_trusted_proxy_says_who_the_client_is(peer, forwarded, client, scheme):
    async def application(scope, *_):
        seen.append((scope["client"][0], scope["scheme"]))

    seen, headers = [], [(b"x-forwarded-for", forwarded.encode()), (b"x-forwarded-proto", b"https")]
    scope = {"type": "http", "scheme": "http", "client": (peer, 1), "headers": headers}
    asyncio.run(BehindProxies(application, [ip_network("10.0.0.0/24")])(scope, None, None))
    assert seen == [(client, scheme)]
