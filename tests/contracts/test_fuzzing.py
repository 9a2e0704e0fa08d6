"""schemathesis over every operation: no 500, and no answer outside the schema."""

import re

import pytest
import schemathesis
import yaml
from django.core import signals
from django.core.wsgi import get_wsgi_application
from django.db import close_old_connections, transaction
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks
from schemathesis.core.media_types import YAML_MEDIA_TYPES
from schemathesis.specs.openapi import checks as openapi

from console.core import kinds
from console.core.net import addresses

from .examples import make_examples

CHECKS = [
    checks.not_a_server_error,
    openapi.status_code_conformance,
    openapi.content_type_conformance,
    openapi.response_schema_conformance,
]


@schemathesis.deserializer(*YAML_MEDIA_TYPES)
def as_text(_, response):
    """An export is described as a file's text, since it may have several documents."""
    assert list(yaml.safe_load_all(response.content))
    return response.content.decode()


@pytest.fixture
def api(world, monkeypatch):
    async def refuse(host, *_, **__):
        raise addresses.AddressRefused("Generated addresses are never connected to.")

    examples = make_examples(world)
    schema = schemathesis.openapi.from_dict(world.root.get("schema/?format=json"))
    monkeypatch.setattr(addresses, "resolve", refuse)
    for signal in (signals.request_started, signals.request_finished):
        signal.disconnect(close_old_connections)  # as Django's own client does, to stay in the test's transaction
    schema.app = get_wsgi_application()
    yield schema, examples
    for signal in (signals.request_started, signals.request_finished):
        signal.connect(close_old_connections)


def existing(path, examples):
    """Names that are found, since made-up ones would end every request at its 404."""
    kind = kinds.by_plural().get(re.match(r"/api/v1/(?:\w+/{parent}/)?(\w+)", path)[1])
    if not kind:
        return {"parent": "example"} if "{parent}" in path else {}
    obj = examples[kind.model]
    return {key: name for key, name in (("parent", obj.parent_name), ("name", obj.name)) if f"{{{key}}}" in path}


@pytest.mark.long
@pytest.mark.parametrize("method", ["get", "post", "put", "patch", "delete"])
def test_no_request_breaks_the_api_or_its_schema(world, api, method):
    (schema, examples), faults, answered = api, {}, set()
    headers = {"Authorization": f"Bearer {world.root.token.secret}", "Host": "localhost"}

    def fuzz(operation):
        names = existing(operation.path, examples)
        modes = [operation.as_strategy(generation_mode=mode) for mode in GenerationMode]

        @settings(max_examples=12, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of(modes), st.integers(0, 3))
        def attempt(case, turn):
            if turn < 3:
                case.path_parameters = {**(case.path_parameters or {}), **names}
                case.query = {key: value for key, value in (case.query or {}).items() if key != "tenant"}
            if turn == 0:  # a generated uid or version matches no object
                case.query = {key: value for key, value in case.query.items() if key not in ("uid", "resourceVersion")}
            with transaction.atomic():
                try:
                    answered.add(case.call_and_validate(headers=headers, checks=CHECKS).status_code)
                except BaseExceptionGroup as failures:
                    faults.setdefault(operation.label, f"{failures.exceptions[0]}"[:600] + f"\n{case.body}"[:400])
                transaction.set_rollback(True)

        attempt()

    operations = [each.ok() for each in schema.get_all_operations() if each.ok().method == method]
    for operation in operations:
        fuzz(operation)
    assert not faults, "\n\n".join(f"{label}\n{fault}" for label, fault in faults.items())
    assert len(operations) > 20 and min(answered) < 300
