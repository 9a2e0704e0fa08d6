"""Parses and validates SSH keys and certificates, in the forms in which people paste them."""

import base64
import re
import textwrap
import time
from datetime import UTC, datetime
from typing import Annotated, Self

import asyncssh
from asyncssh.asn1 import der_decode_partial
from asyncssh.packet import SSHPacket
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from pydantic import AfterValidator, Field, StringConstraints, model_validator

from console.core.net import ssh
from console.core.values.conditions import timestamp
from console.core.values.nested import SettingError, Settings, Trait

MAX_KEY_LENGTH = 20_000
# ssh-keygen uses 16 or 24 rounds. Each costs about 10 ms, during which the tenant's other writes wait.
MAX_KDF_ROUNDS = 300
MAX_PKCS8_ITERATIONS = 1_000_000
PUBLIC_KEY = re.compile(r"(ssh-|ecdsa-|sk-)\S+\s+AAAA|-+ ?BEGIN (SSH2 |RSA )?PUBLIC KEY")
ARMOURED = re.compile(r"(-----BEGIN [A-Z ]+-----)(.*?)(-----END [A-Z ]+-----)", re.S)


def public_key(text: str) -> str:
    if "PRIVATE KEY" in text:
        raise ValueError("This is a private key. Give the public one: the file that ends in .pub.")
    if sum(line.startswith(("ssh-", "ecdsa-", "sk-")) for line in text.splitlines()) > 1:
        raise ValueError("Enter one key.")
    try:
        return ssh.public_text(asyncssh.import_public_key(text.lstrip("\ufeff")))
    except ValueError:
        raise ValueError("Enter an SSH public key, as in a .pub file.") from None


#: A template's setting, for a driver that makes its machines.
AuthorizedKey = Annotated[
    Annotated[str, StringConstraints(max_length=MAX_KEY_LENGTH), AfterValidator(public_key)] | None,
    Field(title="Extra SSH public key", description="It opens each machine, as the user that Moorage signs in as."),
    Trait.MULTILINE,
    Trait.ADVANCED,
]


class SshKey(Settings):
    """Stored as the key alone, opened: the column is encrypted, so the passphrase need not be kept."""

    ssh_key: Annotated[str, Trait.SECRET, Trait.MULTILINE] = Field(
        "", title="Private key", description="RSA, ECDSA or Ed25519, in OpenSSH or PEM form.", max_length=MAX_KEY_LENGTH
    )
    passphrase: Annotated[str, StringConstraints(strip_whitespace=False), Trait.SECRET] = Field(
        "", title="Passphrase", description="Only if the key has one.", max_length=1000
    )
    ssh_cert: Annotated[str, Trait.MULTILINE] = Field(
        "",
        title="Certificate",
        description="Only if the host trusts a certificate authority: the key's -cert.pub file.",
        max_length=MAX_KEY_LENGTH,
    )

    @model_validator(mode="after")
    def _open(self) -> Self:
        if self.ssh_key:
            self.ssh_key = open_key(self.ssh_key, self.passphrase, "sshKey")
        elif self.ssh_cert or self.passphrase:
            given = "certificate" if self.ssh_cert else "passphrase"
            raise SettingError("sshKey", f"Give the key that the {given} is for.")
        self.passphrase = ""
        if self.ssh_cert:
            self.ssh_cert = _validated_certificate(self.ssh_key, self.ssh_cert)
        return self


def open_key(text: str, passphrase: str, setting: str) -> str:
    """Return the key decrypted and in one canonical form, so that giving it again changes nothing."""
    text = text.strip().lstrip("\ufeff")
    if text.startswith("PuTTY-User-Key-File"):
        raise SettingError(setting, "This is a PuTTY key. Export it from PuTTYgen as an OpenSSH key.")
    match = ARMOURED.search(text)
    if not match or "PRIVATE" not in match[1]:
        raise SettingError(setting, _not_a_private_key(text))
    begin, body, end = match.groups()
    # Line ends and indentation are often lost in pasting. Only old PEM keys have headers, which need their lines.
    if ":" in body:
        lines = [line.strip() for line in body.strip().splitlines()]
    else:
        lines = textwrap.wrap("".join(body.split()))
    if _is_too_slow_to_open(begin, "".join(lines)):
        raise SettingError(setting, "This key's passphrase is stretched so far that opening it would take too long.")
    pem = "\n".join([begin, *lines, end, ""])
    try:
        return _import(pem, None)
    except (ValueError, RecursionError) as error:
        if "Passphrase must be specified" not in str(error):
            raise SettingError(setting, "This key is cut short, damaged, or not RSA, ECDSA or Ed25519.") from None
    if not passphrase:
        raise SettingError("passphrase", "The key has a passphrase. Give it too.")
    try:
        return _import(pem, passphrase)
    except ValueError:
        raise SettingError("passphrase", "This passphrase does not open the key.") from None


def certificate_problem(certificate: str) -> str:
    """Return why the certificate is not valid now. Empty if it is valid, or if there is none."""
    if not certificate:
        return ""
    parsed = _parse_certificate(certificate)
    if time.time() >= parsed.valid_before:
        return f"The certificate expired at {timestamp(datetime.fromtimestamp(parsed.valid_before, UTC))}."
    return "The certificate is not valid yet." if time.time() < parsed.valid_after else ""


def _import(text: str, passphrase: str | None) -> str:
    key = asyncssh.import_private_key(text, passphrase, unsafe_skip_rsa_key_validation=True)
    if not key.get_algorithm().startswith(("ssh-rsa", "ecdsa-", "ssh-ed25519")):
        raise ValueError(key.get_algorithm())
    key.set_comment(None)
    return key.export_private_key("pkcs8-pem").decode().strip()


def _not_a_private_key(text: str) -> str:
    if "-cert-v01@openssh.com" in text[:60]:
        return "This is a certificate. Give the private key here, and the certificate beside it."
    if PUBLIC_KEY.match(text):
        return "This is a public key. Give the private one: the file without .pub."
    if re.fullmatch(r"[~./]\S*", text):
        return "This is a path. Give the key itself: Moorage opens no file that a request names."
    return "This is not a whole private key, which runs from a -----BEGIN line to an -----END line."


def _is_too_slow_to_open(begin: str, body: str) -> bool:
    try:
        data = base64.b64decode(body)
        if "ENCRYPTED" in begin:
            return max(_numbers_in(der_decode_partial(data)[0][0]), default=0) > MAX_PKCS8_ITERATIONS  # type: ignore[index]
        if "OPENSSH" in begin:
            header = SSHPacket(data.removeprefix(b"openssh-key-v1\0"))
            _, kdf, options = header.get_string(), header.get_string(), SSHPacket(header.get_string())
            return kdf == b"bcrypt" and options.get_string() is not None and options.get_uint32() > MAX_KDF_ROUNDS
    except (ValueError, TypeError, IndexError, RecursionError):
        pass  # the key is damaged, and importing it will say so
    return False


def _numbers_in(value: object) -> list[int]:
    if isinstance(value, tuple):
        return [number for item in value for number in _numbers_in(item)]
    return [value] if isinstance(value, int) else []


def _parse_certificate(text: str) -> serialization.SSHCertificate:
    try:
        parsed = serialization.load_ssh_public_identity(text.encode())
    except (ValueError, UnsupportedAlgorithm):
        parsed = None
    if not isinstance(parsed, serialization.SSHCertificate):
        raise SettingError("sshCert", "This is not an OpenSSH certificate, which is in a file that ends in -cert.pub.")
    return parsed


def _validated_certificate(key: str, text: str) -> str:
    certificate = " ".join(text.lstrip("\ufeff").split()[:2])
    parsed = _parse_certificate(certificate)
    if parsed.type is not serialization.SSHCertificateType.USER:
        raise SettingError("sshCert", "This is a host's certificate, and a user's is needed.")
    certified = parsed.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    if certified.decode() != ssh.public_text(ssh.load_key(key)):
        raise SettingError("sshCert", "This certificate is for another key.")
    try:
        asyncssh.import_certificate(certificate)
    except ValueError as error:
        raise SettingError("sshCert", f"This certificate cannot be used: {error}.") from None
    return certificate
