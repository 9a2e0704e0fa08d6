"""Probes a host's SSH server, ports and certificate. A message stays the same as long as its cause does."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from ipaddress import IPv4Address, IPv4Network
from typing import Any

from cryptography import x509

from clusters.values.addressing import Addressing
from console.core.net import addresses, ssh
from console.core.outcomes import Failed, Outcome
from console.core.values.conditions import Condition, storable
from nodes.binaries import releases
from nodes.binaries.images import ARCHITECTURES
from nodes.hostprep import preflight

from .allocation.host_access import signed_in
from .models import Host
from .models.hosts import FIT, SSH

CONNECT_TIMEOUT = 5
SSH_PROBE_TIMEOUT = 30
# A free host has no cluster whose ranges it could overlap, so use reserved ranges that no host is in.
NO_RANGES = Addressing(IPv4Network("240.0.0.0/16"), IPv4Network("240.1.0.0/16"), IPv4Address("240.1.0.10"), "")
READ_MARK = f"cat {preflight.OWNER_FILE} 2>/dev/null || true"


@dataclass
class Report:
    conditions: list[Condition]
    #: The host's columns to write. Empty unless the SSH login succeeded.
    columns: dict[str, Any] = field(default_factory=dict)


async def probe(host: Host, hop: ssh.Hop | None) -> Report:
    ports = {"Port": host.port, "AuthorizerPort": host.authorizer_port}
    others = [_probe_port(host, type, port) for type, port in ports.items() if port]
    if host.certificate:
        others.append(_probe_certificate(host))
    ssh_probe = _probe_ssh_login(host, hop) if hop else _probe_ssh_banner(host)
    report, conditions = await asyncio.gather(ssh_probe, asyncio.gather(*others))
    report.conditions += conditions
    return report


async def probe_dns(name: str) -> Condition:
    try:
        await asyncio.wait_for(addresses.resolve(name, 0, trusted=True), CONNECT_TIMEOUT)  # this makes no connection
    except OSError as error:
        message = f"Looking up {name} failed: {addresses.describe_error(error)}."
        return Condition("Resolves", False, "NotResolved", message)
    return Condition("Resolves", True, "Resolved", f"{name} resolves.")


@asynccontextmanager
async def _connect(host: Host, port: int) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    async with asyncio.timeout(CONNECT_TIMEOUT):
        [address, *_] = await addresses.resolve(host.fqdn, port, trusted=host.trusted)
        reader, writer = await asyncio.open_connection(address, port)
        try:
            yield reader, writer
        finally:
            writer.transport.abort()


def _unreachable(type: str, host: Host, port: int, error: OSError) -> Condition:
    if isinstance(error, addresses.AddressRefused):
        return Condition(type, False, "AddressRefused", str(error))
    return Condition(type, False, ssh.UNREACHABLE, f"{host.fqdn} port {port}: {addresses.describe_error(error)}.")


async def _probe_port(host: Host, type: str, port: int) -> Condition:
    try:
        async with _connect(host, port):
            return Condition(type, True, "Open", f"Port {port} is open.")
    except OSError as error:
        return _unreachable(type, host, port, error)


async def _probe_certificate(host: Host) -> Condition:
    first = x509.load_pem_x509_certificates(host.certificate.encode())[0]
    until = f"{first.not_valid_after_utc:%Y-%m-%d}"
    if first.not_valid_after_utc < datetime.now(UTC):
        return Condition("Certificate", False, "Expired", f"Its certificate expired on {until}.")
    if not host.port:
        return Condition("Certificate", True, "Valid", f"It is valid until {until}.")
    # Trust only this certificate, whatever name it is for.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=host.certificate)
        async with _connect(host, host.port) as (_, writer):
            await writer.start_tls(context)
    except ssl.SSLCertVerificationError as error:
        message = f"Port {host.port} presents a certificate that fails verification: {error.verify_message}."
        return Condition("Certificate", False, "Mismatch", message)
    except ssl.SSLError as error:
        return Condition("Certificate", False, "NoTLS", f"TLS on port {host.port} failed ({error.reason}).")
    except OSError as error:
        return _unreachable("Certificate", host, host.port, error)
    return Condition("Certificate", True, "Valid", f"Port {host.port} passed verification. It is valid until {until}.")


async def _probe_ssh_banner(host: Host) -> Report:
    try:
        async with _connect(host, host.ssh_port) as (reader, _):
            banner = await reader.read(1024)
    except OSError as error:
        return Report([_unreachable(SSH, host, host.ssh_port, error)])
    if b"SSH-" not in banner:
        return Report([Condition(SSH, False, "NotSSH", f"What answers on port {host.ssh_port} is not SSH.")])
    return Report([Condition(SSH, None, "NoKey", "It answers. Give it an SSH key, so that it can be lent.")])


async def _probe_ssh_login(host: Host, hop: ssh.Hop) -> Report:
    report = Report([Condition(SSH, True, "SignedIn", f"Signed in as {hop.user}.")])
    try:
        async with asyncio.timeout(SSH_PROBE_TIMEOUT), signed_in(hop) as shell:
            report.columns["host_key"] = (await shell.session()).host_key
            if host.claim:  # the preflight would fail on the node's own ports and files
                mark = await shell.run(READ_MARK)
            else:
                facts = await preflight.inspect_host(shell)
                mark = facts["owner"]
                _run_preflight(host, facts, report)
    except Outcome as outcome:
        return Report([Condition(SSH, False, outcome.reason, outcome.message)])
    except TimeoutError:
        return Report([Condition(SSH, False, ssh.UNREACHABLE, f"SSH to {hop} failed: it did not answer in time.")])
    uid, _, name = storable(mark).strip().partition(" ")
    report.columns |= {"marked_uid": uid[:64], "marked_name": name[:200]}
    return report


def _run_preflight(host: Host, facts: preflight.HostReport, report: Report) -> None:
    """Run the preflight checks that apply to a node of any role."""
    candidates = (host.internal_address,) if host.internal_address else (host.fqdn, preflight.SSH_LOCAL_ADDRESS)
    needs = preflight.Requirements("", host.ssh_user, [], tuple(ARCHITECTURES.values()), NO_RANGES, candidates)
    report.columns["facts"] = {
        "system": storable(facts["name"] or facts["system"])[:200],
        "architecture": releases.architecture_of(facts["machine"]),
        "internalAddress": facts.internal_address(needs),
    }
    if facts["owner"]:
        report.conditions.append(Condition(FIT, None, "Taken", "It is a node already."))
        return
    try:
        preflight.require_fit(facts, needs)
    except Failed as failure:
        report.conditions.append(Condition(FIT, False, failure.reason, failure.message))
    else:
        report.conditions.append(Condition(FIT, True, "Fit", "It passed the preflight."))
