"""A client that makes a stock FabEdge member's calls, with its headers. It always connects to loopback."""

import http.client
import json
import socket
import ssl
import tempfile
from dataclasses import dataclass
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from clusters.edge.pki import signing
from clusters.pki import certificates

PEERS = "/api/endpoints-and-communities"
#: Cached, since generating an RSA key is slow.
key = cache(signing.new_key)


@dataclass
class Reply:
    status: int
    content_type: str
    text: str

    def json(self):
        assert (self.status, self.content_type) == (200, "application/json"), self
        return json.loads(self.text)


def request_for(name, *hosts, organization="fabedge.io", signer=None, extensions=()):
    builder = x509.CertificateSigningRequestBuilder().subject_name(signing.subject(name, organization))
    for extension in (
        *extensions,
        *([x509.SubjectAlternativeName(map(certificates.general_name, hosts))] if hosts else []),
    ):
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(signer or key(), hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Member:
    def __init__(self, port, name, host="127.0.0.1", address="127.0.0.1"):
        """`host` is the name that it verifies, and `address` where it connects."""
        self.port, self.name, self.host, self.address = port, name, host, address
        self.authority = self.certificate = None

    def call(self, method, path, body=None, headers=None, certificate=None):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.authority:
            context.load_verify_locations(cadata=self.authority)
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        if certificate:
            with tempfile.NamedTemporaryFile("w") as file:
                print(
                    certificate,
                    certificates.pair_of(signing.load_certificate(certificate), key()).key,
                    file=file,
                    sep="",
                    flush=True,
                )
                context.load_cert_chain(file.name)
        connection = http.client.HTTPConnection(self.host, self.port)
        connection.sock = context.wrap_socket(
            socket.create_connection((self.address, self.port), 60), server_hostname=self.host
        )
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.getheader("Content-Type", ""), response.read().decode())
        finally:
            connection.close()

    def signed_in(self, method, path, body=None, *, claiming=None, certificate=None):
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        headers = {"X-FabEdge-Cluster": claiming or self.name}
        if method != "GET":
            headers["Content-Type"] = "text/plain" if path == "/api/sign-cert" else "application/json"
        return self.call(method, path, data, headers, certificate or self.certificate)

    def fetch_authority(self):
        self.authority = self.call("GET", "/api/ca-cert").text
        return self

    def present(self, token, name=None):
        headers = {"Authorization": f"bearer {token}", "Content-Type": "text/html"}
        return self.call("POST", "/api/sign-cert", request_for(name or f"{self.name}.fabedge-client"), headers)

    def enrol(self, token):
        reply = self.fetch_authority().present(token)
        assert reply.status == 200, reply
        self.certificate = reply.text
        return self

    def sign(self, name, *hosts, **options):
        return self.signed_in("POST", "/api/sign-cert", request_for(name, *hosts, **options))

    def sign_edge_node(self, node, *addresses):
        """The operator asks for the node's name and internal addresses, which no report of its ever holds."""
        return self.sign(f"{self.name}.{node}", f"{self.name}.{node}", *addresses)

    def report(self, *ends, **options):
        spec = {"cidrs": [each for end in ends for each in end["subnets"]], "endpoints": ends}
        body = {"metadata": {"name": self.name, "creationTimestamp": None}, "spec": spec}
        return self.signed_in("PUT", "/api/cluster", body, **options)

    def peers(self, **options):
        return self.signed_in("GET", PEERS, **options)
