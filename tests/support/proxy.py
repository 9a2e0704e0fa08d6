"""A proxy on loopback that speaks HTTP CONNECT and SOCKS5, requires a password, and connects only to loopback."""

import base64
import select
import socket
import socketserver
import threading
from contextlib import suppress

USER, PASSWORD = "me", "pr@xy-secret"
# The answers for a server that is up, and for one that is down.
HTTP = b"HTTP/1.1 200 Connected\r\n\r\n", b"HTTP/1.1 503 No answer\r\n\r\n"
SOCKS = b"\5\0\0\1" + bytes(6), b"\5\5\0\1" + bytes(6)


class _Handler(socketserver.StreamRequestHandler):
    rbufsize = 0

    def handle(self):
        with suppress(OSError):
            handshake, accepted, failed = (self.socks, *SOCKS) if self.rfile.read(1) == b"\5" else (self.http, *HTTP)
            if target := handshake():
                self.server.asked_for.append(target[0])
                with socket.socket() as upstream:
                    is_down = upstream.connect_ex(("127.0.0.1", target[1]))
                    self.wfile.write(failed if is_down else accepted)
                    if not is_down:
                        self.relay({self.request: upstream, upstream: self.request})

    def http(self):
        lines = list(iter(lambda: self.rfile.readline().decode().strip(), ""))
        if f"Proxy-Authorization: Basic {base64.b64encode(f'{USER}:{PASSWORD}'.encode()).decode()}" not in lines:
            return self.request.sendall(b"HTTP/1.1 407 Who are you\r\n\r\n")
        host, _, port = lines[0].split()[1].rpartition(":")
        return host, int(port)

    def socks(self):
        self.read_string()  # the authentication methods that the client offers
        self.wfile.write(b"\5\2")
        self.rfile.read(1)
        if (self.read_string(), self.read_string()) != (USER, PASSWORD):
            return self.request.sendall(b"\1\1")
        self.wfile.write(b"\1\0")
        host = self.read_string() if self.rfile.read(4)[3] == 3 else socket.inet_ntoa(self.rfile.read(4))
        return host, int.from_bytes(self.rfile.read(2))

    def read_string(self):
        return self.rfile.read(self.rfile.read(1)[0]).decode()

    def relay(self, other):
        while chunk := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
            other[source].sendall(chunk)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.socket = tls.wrap_socket(self.socket, server_side=True) if tls else self.socket
        self.port, self.asked_for = self.server_address[1], []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
