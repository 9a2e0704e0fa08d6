"""Only objects that Moorage made are changed or removed, in a real API server."""

import asyncio

import pytest
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import ConfigMap

from clusters.kube import kubeconfig, ownership
from clusters.kube.client import Api
from clusters.kube.errors import NotOurs

pytestmark = pytest.mark.lab


@pytest.fixture
def call(api_server):
    connection = kubeconfig.read(api_server.kubeconfig())[1].model_copy(update={"trusted": True})

    async def connected(work):
        async with Api(connection) as api:
            return await work(api)

    yield lambda work: asyncio.run(connected(work))
    api_server.kubectl("delete", "configmap", "it", "--ignore-not-found")


def config_map(value):
    return ConfigMap(metadata=ObjectMeta(name="it", namespace="default"), data={"key": value})


def found(call):
    return call(lambda api: api.find(ConfigMap, "it", "default"))


def test_what_moorage_made_is_updated_and_removed(call):
    for value in ("first", "second"):
        call(lambda api, value=value: ownership.apply(api, config_map(value)))
        assert found(call).data == {"key": value}
    for _ in range(2):
        call(lambda api: ownership.delete(api, ConfigMap, "it", "default"))
    assert found(call) is None


def test_anothers_object_is_neither_changed_nor_removed_until_it_is_handed_over(call, api_server):
    api_server.kubectl("create", "configmap", "it", "--from-literal=key=theirs")
    with pytest.raises(NotOurs, match="ConfigMap default/it was not made by Moorage"):
        call(lambda api: ownership.apply(api, config_map("ours")))
    call(lambda api: ownership.delete(api, ConfigMap, "it", "default"))
    assert found(call).data == {"key": "theirs"}
    api_server.kubectl("label", "configmap", "it", "app.kubernetes.io/managed-by=moorage")
    call(lambda api: ownership.apply(api, config_map("ours")))
    assert found(call).data == {"key": "ours"}


def test_what_the_first_release_made_is_recognised_and_labelled(call):
    call(lambda api: api.apply(config_map("old"), force=True))
    call(lambda api: ownership.apply(api, config_map("new")))
    assert (found(call).data, found(call).metadata.labels) == ({"key": "new"}, {ownership.LABEL: "moorage"})


def test_an_object_of_the_same_name_that_appears_after_the_check_is_left_alone(call, api_server):
    async def raced(api):
        find = api.find

        async def find_then_lose(*arguments):
            api.find, result = find, await find(*arguments)
            api_server.kubectl("delete", "configmap", "it", "--ignore-not-found")
            api_server.kubectl("create", "configmap", "it", "--from-literal=key=theirs")
            return result

        api.find = find_then_lose
        return api

    async def apply(api):
        await ownership.apply(await raced(api), config_map("ours"))

    async def delete(api):
        await ownership.delete(await raced(api), ConfigMap, "it", "default")

    with pytest.raises(NotOurs):
        call(apply)
    api_server.kubectl("label", "configmap", "it", "app.kubernetes.io/managed-by=moorage")
    with pytest.raises(NotOurs):
        call(apply)
    api_server.kubectl("label", "configmap", "it", "app.kubernetes.io/managed-by=moorage")
    call(delete)
    assert found(call).data == {"key": "theirs"}
