"""Which errors are blamed on a cluster, and which on the console."""

import asyncio
import errno
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import anyio
import pytest
from lightkube.resources.core_v1 import Node

from clusters.kube.client import ERRORS, Api, call_api, explain
from clusters.kube.connection import Connection
from clusters.kube.errors import deadline
from clusters.models import Cluster
from console.core.reconcile import loop
from console.core.resource import status
from nodes.engine.install.build import Build
from tests.support.built import built
from tests.support.waiting import free_port
from tests.support.world import kubeconfig_text

STATUS = json.dumps({"kind": "Status", "status": "Failure", "message": "etcdserver: too many requests"}).encode()


@contextmanager
def answering(code, body, headers=()):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code)
            for name, value in {"Content-Length": len(body), **dict(headers)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield Connection(server=f"http://127.0.0.1:{server.server_port}", trusted=True, insecure=True)
        finally:
            server.shutdown()


async def by_get(api):
    await api.get(Node, "a")


async def by_list(api):
    return [each async for each in api.list(Node)]


async def by_watch(api):
    return await anext(api.watch(Node))


async def by_route(api):
    (await api.http.get("version")).raise_for_status().json()


def blame(connection, work):
    async def call():
        async with Api(connection) as api:
            await work(api)

    with pytest.raises(ERRORS) as caught:
        asyncio.run(call())
    return explain(caught.value, connection)


@pytest.mark.parametrize("work", [by_get, by_list, by_watch, by_route])
@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ((200, b"<html>\n"), "NotKubernetes"),
        ((200, b"\xff\xfe\n"), "NotKubernetes"),
        ((200, b"not packed\n", {"Content-Encoding": "gzip"}), "NotKubernetes"),
        ((302, b"", {"Location": "/login"}), "NotKubernetes"),
        ((401, b"{}"), "Unauthorized"),
        ((500, STATUS), "ApiError"),
        ((200, b"{", {"Content-Length": 100}), "Unreachable"),
    ],
)
def test_a_bad_response_is_blamed_on_the_cluster(work, answer, reason):
    with answering(*answer) as connection:
        assert blame(connection, work)[0] == reason


def test_a_call_past_its_deadline_is_blamed_on_the_cluster():
    async def slow(api):
        async with deadline(0.01):
            await asyncio.sleep(5)

    assert blame(Connection(server="https://127.0.0.1:1"), slow) == (
        "Unreachable",
        "Cannot reach https://127.0.0.1:1: it did not answer in time.",
    )


def outcome_of(world, monkeypatch, work):
    world.root.create("clusters/", "far", importedConfig={"kubeconfig": kubeconfig_text()})
    cluster, connection = Cluster.objects.get(), Connection(server=f"https://127.0.0.1:{free_port()}", trusted=True)
    monkeypatch.setitem(loop._reconcilers, Cluster, lambda obj, run: call_api(run, connection, work))
    loop.reconcile(Cluster, cluster.pk)
    return Cluster.objects.get(pk=cluster.pk).outcome


@pytest.mark.parametrize("error", [ValueError("a bug"), OSError(errno.ENOSPC, "No space"), TimeoutError()])
def test_an_error_outside_the_transport_is_internal_and_logged(world, monkeypatch, caplog, error):
    async def work(api):
        raise error

    assert outcome_of(world, monkeypatch, work).reason == "InternalError"
    assert [record.exc_info[1] for record in caplog.records if record.exc_info] == [error]


def test_a_refused_connection_is_blamed_on_the_cluster():
    connection = Connection(server=f"https://127.0.0.1:{free_port()}", trusted=True)
    assert blame(connection, by_get)[1].endswith("connection refused.")


def test_running_out_of_files_is_an_internal_error(world, monkeypatch):
    async def no_files(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(anyio, "connect_tcp", no_files)
    assert outcome_of(world, monkeypatch, by_get).reason == "InternalError"


@pytest.mark.slow
@pytest.mark.parametrize("error", [ValueError("a bug"), OSError(errno.ENOSPC, "No space")])
def test_an_error_in_a_phase_of_the_engine_is_internal_and_logged(world, monkeypatch, caplog, error):
    async def phase():
        raise ExceptionGroup("as from a task group", [error])

    cluster = built(world, workers=0)
    status.write(cluster, **Connection(server="https://127.0.0.1:1").columns())
    monkeypatch.setitem(loop._reconcilers, Cluster, lambda obj, run: Build(obj, [], run).call(phase))
    loop.reconcile(Cluster, cluster.pk)
    assert Cluster.objects.get().outcome.reason == "InternalError"
    assert [record.exc_info[1] for record in caplog.records if record.exc_info] == [error]
