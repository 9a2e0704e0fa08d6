import json

import pytest
from asgiref.sync import async_to_sync

from console.asgi import application


@pytest.mark.parametrize(("path", "limit"), [("/api/v1/clusters/", 8), ("/accounts/login/", 16), ("/nowhere", 16)])
@pytest.mark.parametrize("is_announced", [True, False])
def test_a_large_body_is_refused_at_the_limit_before_it_is_stored(path, limit, is_announced):
    taken, sent = [], []

    async def receive():
        taken.append(1)
        return {"type": "http.request", "body": bytes(2**20), "more_body": len(taken) < 400}

    async def send(message):
        sent.append(message)

    length = [(b"content-length", b"%d" % (400 * 2**20))] if is_announced else []
    scope = {"type": "http", "method": "POST", "path": path, "headers": [(b"host", b"localhost"), *length]}
    async_to_sync(application)(scope, receive, send)
    assert (sent[0]["status"], len(sent)) == (413, 2)
    assert json.loads(sent[1]["body"])["detail"] == f"The body is larger than {limit} MiB."
    assert len(taken) == (0 if is_announced else limit + 1)
