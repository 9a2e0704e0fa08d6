"""The OpenAPI schema has a type for every field, and a client that is generated from it works for every kind."""

import io
import json
import re

import pytest
import yaml
from drf_spectacular.generators import SchemaGenerator

from clusters.models import Cluster
from console.core.net import addresses
from console.environment import SOURCE_ROOT
from tests.support.generated_client import GeneratedClient
from tests.support.schemas import mismatches

from .operations import PREFIX, operations

pytestmark = pytest.mark.slow

#: The only fields that may hold any JSON, each with the reason.
FREE_FORM = {
    "JsonObject[]": "It is how any JSON is described.",
    "JsonValue": "The same.",
    "JsonValue[]": "The same.",
    "AuditedChange.old": "It is the value of any field of any kind.",
    "AuditedChange.new": "The same.",
    "KubeletService.extraConfig[]": "Its values go to the kubelet unread, and differ between its versions.",
}


@pytest.fixture
def world(shared, db):
    return shared[0]


@pytest.fixture(scope="module")
def openapi():
    return json.loads(json.dumps(SchemaGenerator().get_schema(public=True), default=str))


@pytest.fixture(scope="module")
def generated(openapi, tmp_path_factory):
    with GeneratedClient(openapi, tmp_path_factory.mktemp("client")) as client:
        yield client


def untyped(schema, where):
    """Yield the path of each part that has no type, is an object with no fields, or may hold any JSON."""
    inner = [(f"{where}.{name}", field) for name, field in schema.get("properties", {}).items()]
    inner += [(where, option) for key in ("anyOf", "oneOf", "allOf") for option in schema.get(key, ())]
    inner += [(f"{where}[]", schema[key]) for key in ("items", "additionalProperties") if key in schema]
    if "$ref" in schema:
        is_typed = not schema["$ref"].endswith(("/JsonValue", "/JsonObject"))
    else:
        is_container = "object" in schema.get("type", "") or "array" in schema.get("type", "")
        is_typed = bool(inner) or "properties" in schema or ("type" in schema and not is_container)
    if not is_typed:
        yield where
    for path, part in inner:
        if part is not False:
            yield from untyped({} if part is True else part, path)


def test_every_field_has_a_type(openapi):
    schemas = list(openapi["components"]["schemas"].items())
    for path, methods in openapi["paths"].items():
        for method, declared in methods.items():
            schemas += [(f"{method} {path}?{each['name']}", each["schema"]) for each in declared.get("parameters", ())]
            for body in (declared.get("requestBody", {}), *declared["responses"].values()):
                schemas += [(f"{method} {path}", each["schema"]) for each in body.get("content", {}).values()]
    assert {path for where, schema in schemas for path in untyped(schema, where)} == FREE_FORM.keys()


@pytest.mark.parametrize(
    "field", [{}, {"type": "object"}, {"type": ["object", "null"], "additionalProperties": {}}, {"type": "array"}]
)
def test_a_field_with_no_type_fails_the_contract(field):
    assert list(untyped({"type": "object", "properties": {"new": {"anyOf": [field]}}}, "Kind"))


def test_the_upstream_fields_of_hosts_and_endpoints_are_typed(generated):
    models = generated.models
    host = {"address": "192.0.2.1", "dockerSocket": "/run/a.sock", "sshKey": "k", "sshCert": "c", "label": {"a": "b"}}
    config = models.NodeSpecRequest.from_dict({"customConfig": host}).custom_config
    assert (config.docker_socket, config.ssh_key, config.ssh_cert, config.label["a"]) == ("/run/a.sock", "k", "c", "b")
    lists = {"publicAddresses": ["a"], "subnets": ["b"], "nodeSubnets": ["c"]}
    [endpoint] = models.EdgeClusterSpec.from_dict({"endpoints": [{"name": "x", **lists}]}).endpoints
    assert [endpoint.public_addresses, endpoint.subnets, endpoint.node_subnets] == list(lists.values())


def test_the_api_reference_names_every_route(openapi):
    reference = (SOURCE_ROOT / "docs/reference/api.md").read_text()
    routes = [path for path in openapi["paths"] if "/export/" not in path]
    parts = {part for path in routes for part in path.removeprefix(PREFIX).split("/") if part and part[0] != "{"}
    assert {part for part in parts if not re.search(rf"[`/]{part}/", reference)} == set()


def test_every_operation_generates(openapi, generated):
    routes = [(method, path.removeprefix(PREFIX)) for path, methods in openapi["paths"].items() for method in methods]
    modules = {generated.operation(method, route) for method, route in routes}
    assert len(modules) == len(routes) > 300 and all(module.sync_detailed for module in modules)


def test_every_answer_to_a_read_is_as_the_schema_says(world, shared, openapi, monkeypatch):
    async def refuse(host, *_, **__):
        raise addresses.AddressRefused("No example is connected to.")

    monkeypatch.setattr(addresses, "resolve", refuse)
    reads, faults = [each for each in operations(shared[1], openapi) if each.method == "GET"], []
    for operation in reads:
        answer = operation.send(world.root)
        media_type = answer["Content-Type"].partition(";")[0]
        schema = operation.declared["responses"][str(answer.status_code)]["content"][media_type]["schema"]
        if media_type == "application/json":
            faults += [f"{operation} {fault}" for fault in mismatches(openapi, schema, answer.json())]
    assert len(reads) > 100 and faults == []


def routes_of(kind, obj):
    route = f"{obj.parent.plural}/{{parent}}/{kind.plural}/" if obj.parent else f"{kind.plural}/"
    return route, {"parent": obj.parent_name} if obj.parent else {}


def test_a_generated_client_writes_back_what_it_read_and_changes_nothing(world, generated, kind, obj):
    (route, parent), before = routes_of(kind, obj), world.root.get(obj.path)
    arguments = {"client": generated.in_process(world.root), "name": obj.name, **parent}
    read = generated.operation("get", f"{route}{{name}}/").sync(**arguments)
    body = getattr(generated.models, f"{type(read).__name__}Request").from_dict(read.to_dict())
    written = generated.operation("put", f"{route}{{name}}/").sync_detailed(body=body, **arguments)
    assert written.status_code == 200, written.content
    assert world.root.get(obj.path) == before and read.metadata.uid == obj.pk


def test_a_generated_client_reads_a_watch(world, generated, openapi, kind, obj):
    route, parent = routes_of(kind, obj)
    schema = openapi["paths"][PREFIX + route]["get"]["responses"]["200"]["content"]["application/x-ndjson"]["schema"]
    answer = generated.in_process(world.root).get_httpx_client().get(f"{PREFIX}{route.format(**parent)}?watch=true")
    lines = list(map(json.loads, answer.iter_lines()))
    assert [fault for line in lines for fault in mismatches(openapi, schema, line)] == []
    *added, bookmark = map(getattr(generated.models, schema["$ref"].rpartition("/")[2]).from_dict, lines)
    assert obj.pk in [event.object_.metadata.uid for event in added] and bookmark.type_ == "BOOKMARK"


def test_a_generated_patch_sends_no_default_that_would_reset_a_setting(world, generated):
    models = generated.models
    world.root.create("clusters/", "patched", rkeConfig={"networkPlugin": "none"})
    spec = models.ClusterSpecRequest(rke_config=models.RKEConfig(renew_certificates=False))
    generated.operation("patch", "clusters/{name}/").sync(
        "patched", client=generated.in_process(world.root), body=models.PatchedClusterRequest(spec=spec)
    )
    settings = Cluster.objects.get(name="patched").rke
    assert (settings.network_plugin, settings.renew_certificates) == ("none", False)


def test_a_generated_client_exports_and_applies_files(world, generated, openapi):
    client = generated.in_process(world.root)
    text = generated.operation("get", "projects/{name}/export/").sync("example", client=client)
    assert yaml.safe_load(text)["kind"] == "Project"
    file = generated.types.File(io.BytesIO(text.encode()))
    answer = generated.operation("post", "apply/").sync_detailed(client=client, body=file)
    [item] = answer.parsed.items
    assert item.action == "unchanged" and isinstance(item.object_, generated.models.ProjectManifest)
    assert mismatches(openapi, {"$ref": "#/components/schemas/ApplyResult"}, json.loads(answer.content)) == []


def test_a_generated_client_orders_by_two_keys(world, generated):
    found = generated.operation("get", "users/").sync(client=generated.in_process(world.root), ordering="phase,-name")
    names = [user.metadata.name for user in found.items]
    assert len(names) > 2 and names == sorted(names, reverse=True)


@pytest.mark.parametrize(
    ("accept", "media_type"), [("*/*", "application/yaml"), ("text/html", "application/yaml"), ("text/yaml",) * 2]
)
def test_a_download_has_its_generic_type_only_if_asked(world, accept, media_type):
    answer = world.root._api.get(f"{PREFIX}projects/example/export/", headers={"Accept": accept})
    assert answer["Content-Type"] == f"{media_type}; charset=utf-8"
