"""Every role against every route, page and socket topic."""

from types import SimpleNamespace

import pytest
from django.db import transaction
from django.urls import get_resolver

from clusters.models import Cluster
from console.core import kinds
from console.core.live import publish
from console.core.live.consumer import PageConsumer
from console.core.models import AuditEntry, Event, User
from console.core.resource import writes
from console.core.values.problems import Conflict
from console.site.hosts import access as host_access
from nodes.models import Node
from tests.support.world import Person

from . import routes
from .examples import EXAMPLE, make_examples

pytestmark = pytest.mark.slow

NO, VIEW, CHANGE = "-", "v", "C"
ROLES = (
    *("root", "admin", "auditor", "cluster_owner", "cluster_viewer", "creator"),
    *("project_owner", "project_member", "project_viewer", "member", "stranger"),
)
OF_CLUSTERS = "clusters accessgrants nodepools nodes etcdclusters snapshots addons checks operations"
#: What each role may do with the example of each kind. `member` has no role, and `stranger` administers another tenant.
#: The columns are ROLES.
KINDS = {
    "tenants": "C - - - - - - - - - -",  # the example is a third tenant
    "users tokens kubectltokens platforms configmaps notificationchannels": "C C v - - - - - - - -",
    "cloudcredentials locations groups hostclusters hosts edgeclusters communities": "C C v - - - - - - - -",
    "fleetupdates": "C C v - - - - - - - -",
    "identityproviders": "C v v - - - - - - - -",
    "nodedrivers releasesources kubernetesreleases": "C v v - - - - - - - v",
    "nodetemplates": "C C v v v - - - - - -",
    "clustertemplates": "C C v - - v - - - - -",
    OF_CLUSTERS: "C C v C v - - - - - -",
    "projects serviceaccounts": "C C v - - - C v v - -",
    "namespaces namespacegrants nsemigrations imagenamespaces chartgroups apps": "C C v - - - C C v - -",
    "quotarequests": "C C v - - - C C v - -",
}
#: The routes that belong to no kind: what each role gets from a GET.
OTHER_ROUTES = {
    "/audit/ /audit/export/csv/ /api/v1/audit/ /api/v1/audit/export/csv/": "v v v - - - - - - - v",
    "/controlplanes/ /api/v1/controlplanes/ /api/v1/consolebackups/": "v - - - - - - - - - -",
    "/clusters/_new/": "v v - - - v - - - - v",
    "/clusters/_import/ /hosts/_import/": "v v - - - - - - - - v",
    "/clusters/_adopt/": "v - - - - - - - - - -",
    # These show each role only what the tests of the kinds allow.
    "/ /attention/ /events/ /search/ /import/ /projects/_usage/ /admin/": "v v v v v v v v v v v",
    "/api/v1/attention/ /api/v1/events/ /api/v1/portal/ /api/v1/usage/ /api/v1/access/": "v v v v v v v v v v v",
}
#: Routes with no role of their own, by their first words. They are open, or carry their own credential.
ROLELESS = ("accounts", "admin", "ca.crt", "favicon.ico", "healthz", "metrics", "readyz", "auth")
#: These act for the caller, with whatever each object allows them, or only describe the API.
ROLELESS += tuple(f"api/v1/{word}" for word in ("apply", "export", "schema", "docs", "discovery", ""))
ROLELESS += ("export",)
#: What those who only view an object may still do, by kind and by the last word of the route.
FOR_VIEWERS = {
    "clusters": {"kubectl"},
    "namespaces": {"kubectl", "certificate", "kubeconfig"},
    "projects": {"revokekubectltoken"},  # their own
    "clustertemplates": {"use"},
}
#: A project's routes that act on what is in it, which a member manages.
FOR_MEMBERS = {"keepbelow", "removebelow", "keepserviceaccounts", "renewserviceaccounts"}
#: What those who change an object may still not do, by role.
RESERVED = {"project_owner": {"projects": {"delete"}}}


def cell(table, key, role):
    [row] = (row for keys, row in table.items() if key in keys.split())
    return row.split()[ROLES.index(role)]


@pytest.fixture(scope="module")
def shared(saved_world, django_db_blocker):
    """Here the clusters have no local hosts, which no role but a superuser's changes."""
    with django_db_blocker.unblock(), transaction.atomic():
        world = saved_world()
        examples = make_examples(world, driver="inventory")
        for role in ROLES:
            if not hasattr(world, role):
                setattr(world, role, Person(role.replace("_", "-"), world.tenant))
        given = [
            world.root.patch(f"platforms/{EXAMPLE}/", auditors=["auditor"], hostTerminal=True),
            world.root.patch(f"clustertemplates/{EXAMPLE}/", creators=["creator"]),
            world.root.patch(f"projects/{EXAMPLE}/", owners=["project-owner"], viewers=["project-viewer"]),
            world.root.patch(f"projects/{EXAMPLE}/", members=[EXAMPLE, "project-member"]),
            world.root.patch(f"clusters/{EXAMPLE}/nodepools/web/", nodeTemplateName=EXAMPLE),
        ]
        for cluster in Cluster.objects.all():
            given.append(world.root.patch(cluster.url(), owners=["cluster-owner"], viewers=["cluster-viewer"]))
        assert [answer.text for answer in given if answer.status_code != 200] == []
        yield world, examples
        transaction.set_rollback(True)


@pytest.fixture
def world(shared, db):
    return shared[0]


@pytest.fixture(params=ROLES)
def role(request):
    return request.param


def test_the_tables_have_every_kind_and_every_other_route():
    assert sorted(" ".join(KINDS).split()) == sorted(kinds.by_plural())
    known = {route.split("_")[0].strip("/") for route in " ".join(OTHER_ROUTES).split()} | set(ROLELESS)
    known |= {f"{prefix}{plural}" for plural in kinds.by_plural() for prefix in ("", "api/v1/")}
    unknown = set()
    for route in routes.all_patterns(get_resolver()):
        words = route.split("/")
        if "/".join(words[: 3 if words[0] == "api" else 1]) not in known:
            unknown.add(route)
    assert unknown == set()


def test_each_role_gets_exactly_its_rights(world, kind, obj, role):
    person, may = getattr(world, role), cell(KINDS, kind.plural, role)
    events_before = Event.objects.count()
    _check_reading(person, kind, obj, can_see=may != NO)
    _check_topics(person, kind, obj, can_see=may != NO)
    if may == CHANGE:
        return _check_changing(person, kind, obj, role)
    _check_refusals(person, kind, obj, 404 if may == NO else 403)
    assert type(obj).objects.get(pk=obj.pk).resource_version == obj.resource_version
    assert Event.objects.count() == events_before


def test_each_role_gets_the_other_routes_that_it_should(world, role):
    person, got = getattr(world, role), {}
    for route in " ".join(OTHER_ROUTES).split():
        answer = (
            person.api("GET", route.removeprefix("/api/v1")) if route.startswith("/api/") else person.pages.get(route)
        )
        got[route] = {200: VIEW, 403: NO}.get(answer.status_code, answer.status_code)
    assert got == {route: cell(OTHER_ROUTES, route, role) for route in got}


def test_the_sockets_of_a_host_are_for_those_who_change_its_node(world, role):
    node, user = Node.objects.get(name=f"{EXAMPLE}1"), fresh(getattr(world, role))
    for require in (host_access.require_units, host_access.require_terminal):
        try:
            require(user, node)
            refusal = ""
        except Conflict as conflict:
            refusal = str(conflict)
        assert (refusal != host_access.NOT_YOURS) == (cell(KINDS, "nodes", role) == CHANGE)


def test_a_role_is_the_same_through_a_group(world, kind, obj):
    lists = {"platforms": "auditor", "clustertemplates": "creator", "projects": "owner member viewer"}
    person = world.member
    for giver, roles in (*((f"{plural}/{EXAMPLE}/", names) for plural, names in lists.items()), ("", "owner viewer")):
        for name in roles.split():
            with transaction.atomic():
                for url in [giver] if giver else [cluster.url() for cluster in Cluster.objects.all()]:
                    assert world.root.patch(url, **{f"{name}Groups": ["team"]}).status_code == 200
                writes.edit(None, fresh(person), lambda user: setattr(user, "groups", ["team"]))
                role = name if name in ("auditor", "creator") else f"{'project' if giver else 'cluster'}_{name}"
                verbs = [obj.is_accessible_to(fresh(person), verb) for verb in ("view", "change")]
                assert [NO, VIEW, CHANGE][sum(verbs)] == cell(KINDS, kind.plural, role), role
                transaction.set_rollback(True)


def test_the_access_tab_lists_exactly_those_whom_the_filter_lets_in(world):
    for query, model in {"cluster": "clusters", "project": "projects", "clusterTemplate": "clustertemplates"}.items():
        obj = kinds.by_plural()[model].model.objects.get(name=EXAMPLE)
        listed = {item["userName"] for item in world.root.get(f"access/?{query}={EXAMPLE}")["items"]}
        allowed = {user.name for user in User.objects.filter(is_superuser=False) if obj.is_accessible_to(user, "view")}
        assert listed == allowed, query


def fresh(person):
    return User.objects.get(pk=person.user.pk)


def unless(urls, words):
    return [url for url in urls if url.partition("?")[0].split("/")[-2] not in words]


def in_its_tenant(url, obj):
    """Without this, a stranger would be asking about a namesake in their own tenant."""
    return [url, f"{url}?tenant={obj.owning_tenant}"] if obj.owning_tenant else [url]


def _check_changing(person, kind, obj, role):
    reserved = RESERVED.get(role, {}).get(kind.plural, set())
    forms = routes.form_pages(kind, obj)
    for url in forms:
        assert person.pages.get(url).status_code == (200 if unless([url], reserved) else 403), url
    patch, change = {"metadata": {"labels": {"by": role}}}, {"field": "metadata.labels.by", "old": None, "new": role}
    if (role, kind.plural) == ("project_owner", "projects"):
        assert person.api("PATCH", obj.url(), patch).status_code == 403
        patch, change = {"spec": {"viewers": []}}, {"field": "spec.viewers", "old": ["project-viewer"], "new": None}
    answer = person.api("PATCH", obj.url(), patch)
    assert answer.status_code == 200, answer.text
    assert Event.objects.about(obj).first().actor == person.user
    entry = AuditEntry.objects.filter(subject_uid=obj.pk).first()
    assert (entry.user_name, entry.address, entry.changes) == (person.user.name, "127.0.0.1", [change])


def _check_topics(person, kind, obj, can_see):
    """A page's socket joins an object's topic only if the user sees it, and gets rows only if they see them all."""
    user = fresh(person)

    def access(topic):
        return PageConsumer._access_of(SimpleNamespace(scope={"query_string": f"topic={topic}".encode()}), user)

    assert (publish.object_group(obj.pk) in access(f"{kind.plural}:{obj.pk}")) == can_see
    carrying = publish._updates([obj], refresh=True).keys() - {publish.object_group(obj.pk)}
    topics = [kind.plural, *([f"{obj.parent.plural}:{obj.parent.pk}"] if obj.parent else [])]
    gets_rows = any(access(topic).get(group) for topic in topics for group in carrying)
    assert can_see or not gets_rows


def _check_reading(person, kind, obj, can_see):
    expected = 200 if can_see else 404
    for url in routes.reading_pages(kind, obj):
        for variant in in_its_tenant(url, obj) if not can_see else [url]:
            assert person.pages.get(variant).status_code == expected, variant
    # A credential's choices come from a call to its cloud, which is a use of it.
    reads = unless(routes.api_actions(kind, obj, "get"), {"choices"} if can_see else ())
    for url in (obj.url(), *reads):
        for variant in in_its_tenant(url, obj) if not can_see else [url]:
            assert person.api("GET", variant).status_code == expected, variant
    lists = {routes.list_url(kind, obj)}
    if kind.api_across_parents:
        lists.add(f"/{kind.plural}/")
    for url in lists:
        assert (str(obj.pk) in person.api("GET", url).text) == can_see, url
        assert (str(obj.pk) in person.pages.get(url).text) == can_see, url
    assert (str(obj.pk) in person.pages.get(routes.admin_url(obj, "changelist", False)).text) == can_see
    assert person.pages.get(routes.admin_url(obj, "change")).status_code == (200 if can_see else 302)
    if not can_see:
        for route in ("events", "audit"):
            assert str(obj.pk) not in person.api("GET", f"{route}/?limit=1000").text


def _check_refusals(person, kind, obj, expected):
    allowed = FOR_VIEWERS.get(kind.plural, set()) if expected == 403 else set()
    if (person.user.name, kind.plural) == ("project-member", "projects"):
        allowed = allowed | FOR_MEMBERS
    forms = unless(routes.form_pages(kind, obj), allowed)
    for method, url in [
        *((method, obj.url()) for method in ("PATCH", "PUT", "DELETE")),
        ("DELETE", obj.url(force="true")),
        *(("POST", url) for url in unless(routes.api_actions(kind, obj, "post"), allowed)),
    ]:
        assert person.api(method, url, {}).status_code == expected, (method, url)
    for url in forms:
        assert person.pages.get(url).status_code == expected, url
    for url in (*forms, *unless(routes.page_buttons(kind, obj), allowed)):
        assert person.pages.post(url, {"confirm": obj.name}).status_code == expected, url
    for view in ("change", "delete"):
        assert person.pages.post(routes.admin_url(obj, view), {"post": "yes"}).status_code in (302, 403)
    if obj.parent and kind.can_create:
        assert person.try_create(routes.list_url(kind, obj), "another").status_code == expected
        assert person.pages.get(obj.parent.url(f"{kind.plural}/_new")).status_code == expected


def test_no_role_changes_a_cluster_of_local_hosts(world, role):
    Cluster.objects.update(superuser_only=True)
    user = fresh(getattr(world, role))
    for plural in OF_CLUSTERS.split():
        rows = kinds.by_plural()[plural].model.objects
        assert rows.for_user(user).exists() == (cell(KINDS, plural, role) != NO)
        assert rows.for_user(user, "change").exists() == rows.for_user(user, "fill").exists() == (role == "root")
    if role != "root":
        with pytest.raises(Conflict, match="those who administer"):
            host_access.require_terminal(user, Node.objects.get(name=f"{EXAMPLE}1"))
