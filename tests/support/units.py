"""Observes the systemd units and serving certificates of the cluster `c`."""

import socket
import ssl

from cryptography import x509

UNITS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "containerd")


def invocations(console):
    """Returns (node, unit, invocation id) for every unit. The id changes with each restart."""
    script = f"for unit in {' '.join(UNITS)}; do echo $unit $(systemctl show --value -p InvocationID $unit); done"
    found = set()
    for node in console.nodes("c"):
        found |= {(node, *line.split()) for line in console.host("c", node).run(script).splitlines()}
    return found


def restarted_since(console, before):
    """Returns (node, unit) for each restart since `invocations` returned `before`."""
    return {invocation[:2] for invocation in invocations(console) - before}


def served_certificate(address, port):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    with context.wrap_socket(socket.create_connection((address, port), 5)) as connection:
        return x509.load_der_x509_certificate(connection.getpeercert(binary_form=True))


def certificate_serials(console):
    certificates = console.get("clusters/c/certificates/")["items"]
    return {(certificate["node"], certificate["name"]): certificate["serial"] for certificate in certificates}
