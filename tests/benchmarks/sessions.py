"""Sessions of further users, and the websockets of their pages."""

import socket

import httpx2 as httpx
from wsproto import ConnectionType, WSConnection, events

PASSWORD = "correct horse battery"


def signed_in(console, name, **spec):
    """Creates a user, signs in, and returns the session key."""
    console.create("users/", name, password=PASSWORD, **spec)
    with httpx.Client(base_url=console.url, trust_env=False, timeout=30) as client:
        secret = client.get("/accounts/login/").cookies["csrftoken"]
        client.post("/accounts/login/", data={"login": name, "password": PASSWORD, "csrfmiddlewaretoken": secret})
        return client.cookies["sessionid"]


def handshake(console, session, *topics):
    headers = [(b"origin", console.url.encode()), (b"cookie", f"sessionid={session}".encode())]
    target = f"/live/?{'&'.join(f'topic={topic}' for topic in topics)}"
    request = events.Request(f"127.0.0.1:{console.port}", target, extra_headers=headers)
    return WSConnection(ConnectionType.CLIENT).send(request)


def start_socket(console, session, *topics):
    """Sends the handshake without reading the response, and returns the socket."""
    started = socket.create_connection(("127.0.0.1", console.port), timeout=60)
    started.sendall(handshake(console, session, *topics))
    return started
