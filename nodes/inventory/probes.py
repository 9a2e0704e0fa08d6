"""Asks a host how it is. Each answer is worded the same for as long as nothing changes."""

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

from .handover import signed_in
from .models import Host
from .models.hosts import FIT, SSH

DIAL_SECONDS, SURVEY_SECONDS = 5, 30
# A free host has no cluster to clash with, and no host has an address in these.
NO_RANGES = Addressing(IPv4Network("240.0.0.0/16"), IPv4Network("240.1.0.0/16"), IPv4Address("240.1.0.10"), "")
READ_MARK = f"cat {preflight.OWNER_FILE} 2>/dev/null || true"


@dataclass
class Report:
    conditions: list[Condition]
    #: The host's columns, where it let Moorage in.
    columns: dict[str, Any] = field(default_factory=dict)


async def probe(host: Host, hop: ssh.Hop | None) -> Report:
    ports = {"Port": host.port, "AuthorizerPort": host.authorizer_port}
    others = [_listens(host, type, port) for type, port in ports.items() if port]
    others += [_certificate(host)] if host.certificate else []
    report, conditions = await asyncio.gather(_sign_in(host, hop) if hop else _greets(host), asyncio.gather(*others))
    report.conditions += conditions
    return report


async def resolves(name: str) -> Condition:
    try:
        await asyncio.wait_for(addresses.resolve(name, 0, trusted=True), DIAL_SECONDS)  # nothing is dialled
    except OSError as error:
        return Condition(
            "Resolves", False, "NotResolved", f"Looking up {name} failed: {addresses.describe_error(error)}."
        )
    return Condition("Resolves", True, "Resolved", f"{name} resolves.")


@asynccontextmanager
async def _dialled(host: Host, port: int) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    async with asyncio.timeout(DIAL_SECONDS):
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


async def _listens(host: Host, type: str, port: int) -> Condition:
    try:
        async with _dialled(host, port):
            return Condition(type, True, "Open", f"Port {port} is open.")
    except OSError as error:
        return _unreachable(type, host, port, error)


async def _certificate(host: Host) -> Condition:
    first = x509.load_pem_x509_certificates(host.certificate.encode())[0]
    until = f"{first.not_valid_after_utc:%Y-%m-%d}"
    if first.not_valid_after_utc < datetime.now(UTC):
        return Condition("Certificate", False, "Expired", f"Its certificate expired on {until}.")
    if not host.port:
        return Condition("Certificate", True, "Valid", f"It is valid until {until}.")
    # Trust in this certificate alone, whatever name it is for.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_flags = False, ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(cadata=host.certificate)
        async with _dialled(host, host.port) as (_, writer):
            await writer.start_tls(context)
    except ssl.SSLCertVerificationError as error:
        message = f"Port {host.port} shows a certificate that this one does not vouch for: {error.verify_message}."
        return Condition("Certificate", False, "Mismatch", message)
    except ssl.SSLError as error:
        return Condition("Certificate", False, "NoTLS", f"TLS on port {host.port} failed ({error.reason}).")
    except OSError as error:
        return _unreachable("Certificate", host, host.port, error)
    return Condition("Certificate", True, "Valid", f"Port {host.port} passes with it. It is valid until {until}.")


async def _greets(host: Host) -> Report:
    try:
        async with _dialled(host, host.ssh_port) as (reader, _):
            greeting = await reader.read(1024)
    except OSError as error:
        return Report([_unreachable(SSH, host, host.ssh_port, error)])
    if b"SSH-" not in greeting:
        return Report([Condition(SSH, False, "NotSSH", f"What answers on port {host.ssh_port} is not SSH.")])
    return Report([Condition(SSH, None, "NoKey", "It answers. Give it an SSH key, so that it can be lent.")])


async def _sign_in(host: Host, hop: ssh.Hop) -> Report:
    report = Report([Condition(SSH, True, "SignedIn", f"Signed in as {hop.user}.")])
    try:
        async with asyncio.timeout(SURVEY_SECONDS), signed_in(hop) as shell:
            report.columns["host_key"] = (await shell.session()).host_key
            if host.claim:  # its ports are taken and its folders full, as they should be
                mark = await shell.run(READ_MARK)
            else:
                found = await preflight.survey(shell)
                mark = found["owner"]
                _judge(host, found, report)
    except Outcome as outcome:
        return Report([Condition(SSH, False, outcome.reason, outcome.message)])
    except TimeoutError:
        return Report([Condition(SSH, False, ssh.UNREACHABLE, f"SSH to {hop} failed: it did not answer in time.")])
    uid, _, name = storable(mark).strip().partition(" ")
    report.columns |= {"marked_uid": uid[:64], "marked_name": name[:200]}
    return report


def _judge(host: Host, found: preflight.Survey, report: Report) -> None:
    """By the checks that a node's host must pass in any role."""
    candidates = (host.internal_address,) if host.internal_address else (host.fqdn, preflight.ARRIVAL)
    needs = preflight.Needs("", host.ssh_user, [], tuple(ARCHITECTURES.values()), NO_RANGES, candidates)
    report.columns["facts"] = {
        "system": storable(found["name"] or found["system"])[:200],
        "architecture": releases.architecture_of(found["machine"]),
        "internalAddress": found.internal_address(needs),
    }
    if found["owner"]:
        report.conditions.append(Condition(FIT, None, "Taken", "It is a node already."))
        return
    try:
        preflight.require_fit(found, needs)
    except Failed as unfit:
        report.conditions.append(Condition(FIT, False, unfit.reason, unfit.message))
    else:
        report.conditions.append(Condition(FIT, True, "Fit", "It passed the preflight."))
