"""Finds the cluster's authorities, its service-account key and its encryption keys."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from clusters.pki import certificates
from clusters.pki.certificates import KeyPair
from nodes.engine.components import encryption
from nodes.engine.topology.keys import ClusterKeys, console_certificate
from nodes.host_paths import Authority

from .found import Found
from .survey import API, CONTROLLER, ETCD, document

#: Each authority's title, and the flags that must all name it.
TRUSTED: dict[Authority, tuple[str, tuple[tuple[str, str], ...]]] = {
    "kubernetes": ("Kubernetes", ((API, "client-ca-file"), (CONTROLLER, "cluster-signing-cert-file"))),
    "etcd": ("etcd", ((ETCD, "trusted-ca-file"), (ETCD, "peer-trusted-ca-file"), (API, "etcd-cafile"))),
    "front-proxy": ("the front proxy", ((API, "requestheader-client-ca-file"),)),
}
MIN_VALIDITY = timedelta(days=30)
PEM = r"-----BEGIN ({0})-----.+?-----END \1-----"
LOCAL_PROVIDERS = ("identity", "aescbc", "aesgcm", "secretbox")
UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion)


def read(found: Found, other_keys: Iterable[str], may_lack: Iterable[Authority]) -> ClusterKeys | None:
    """The key of an authority in `may_lack` is empty if it was not found."""
    texts = [text for host in found.hosts for process in host.survey.processes for text in process.files.values()]
    private = {match[0] for text in (*texts, *other_keys) for match in _blocks(text, "[A-Z ]*PRIVATE KEY")}
    authorities = {name: _authority(found, name, private, name in may_lack) for name in TRUSTED}
    token_key, resources = _service_account_key(found), _encryption(found)
    pairs = {name: pair for name, pair in authorities.items() if pair}
    if len(pairs) < len(TRUSTED) or not token_key:
        return None
    changes = {
        "authorities": pairs,
        "service_account_key": token_key,
        "inherited_encryption": resources,
        "console": console_certificate(pairs["kubernetes"]),
        "cross_certificates": _chain(found, pairs["kubernetes"]),
    }
    return ClusterKeys.generate().model_copy(update=changes)


def certificates_in(text: str) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(text.encode())
    except UNREADABLE:
        return []


def names_of_api(found: Found) -> list[str]:
    """Return the names and addresses under which the API servers are known."""
    names: list[str] = []
    for _, process in found.running(API):
        for certificate in certificates_in(process.file("tls-cert-file"))[:1]:
            with suppress(x509.ExtensionNotFound):
                entries = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
                names += (str(entry.value) for entry in entries if isinstance(entry, x509.DNSName | x509.IPAddress))
    return list(dict.fromkeys(names))


def _blocks(text: str, kind: str) -> Iterable[re.Match[str]]:
    return re.finditer(PEM.format(kind), text, re.S)


def _authority(found: Found, name: Authority, private: set[str], may_lack: bool) -> KeyPair | None:
    title, flags = TRUSTED[name]
    files = (process.file(flag) for unit, flag in flags for _, process in found.running(unit))
    trusted = {certificate for text in files for certificate in certificates_in(text)}
    if len(trusted) != 1:
        where = " and ".join(f"--{flag} of {unit}" for unit, flag in flags)
        remedy = f"Give {where} the same one certificate on every host. Finish any rotation first."
        found.report.block(f"{len(trusted) or 'No'} certificates are trusted as the authority for {title}.", remedy)
        return None
    [certificate] = trusted
    pem, expiry = _pem(certificate), certificate.not_valid_after_utc
    if expiry < datetime.now(UTC) + MIN_VALIDITY:
        found.report.block(f"The authority for {title} ends on {expiry:%Y-%m-%d}.", "Renew it first.")
        return None
    found.report.facts[f"Authority for {title}"] = f"{certificate.subject.rfc4514_string()}, until {expiry:%Y-%m-%d}"
    for key in sorted(private):
        with suppress(*UNREADABLE):
            if certificates.load_signer(key).public_key() == certificate.public_key():
                return certificates.read_authority(pem, key)
    if may_lack:
        return KeyPair(certificate=pem, key="")
    remedy = (
        "Put it beside its certificate on one host, with the same name and the ending .key. It must be RSA or ECDSA."
    )
    found.report.block(f"The key of the authority for {title} was not found.", remedy)
    return None


def _chain(found: Found, authority: KeyPair) -> tuple[str, ...]:
    """Check that the authority signed what the API servers present, and return the rest of their chain."""
    [issuer], rest = certificates_in(authority.certificate), list[x509.Certificate]()
    for host, process in found.running(API):
        try:
            leaf, *rest = certificates_in(process.file("tls-cert-file"))
            leaf.verify_directly_issued_by(issuer)
        except (*UNREADABLE, InvalidSignature):
            remedy = "Give it one that is, and serve yours through --tls-sni-cert-key."
            found.report.block("The API server's certificate is not from the cluster's authority.", remedy, host.name)
    return tuple(_pem(certificate) for certificate in rest if certificate != issuer)


def _service_account_key(found: Found) -> str:
    texts = {process.file("service-account-signing-key-file").strip() for _, process in found.running(API)}
    texts |= {process.file("service-account-private-key-file").strip() for _, process in found.running(CONTROLLER)}
    try:
        [text] = texts
        key = certificates.load_signer(text, is_stored=False)
    except UNREADABLE:
        remedy = "Give every API server and controller manager the same RSA or ECDSA key."
        found.report.block("The control plane does not have one key that signs service-account tokens.", remedy)
        return ""
    for host, process in found.running(API):
        files = [process.files.get(path, "") for flag, path in process.pairs if flag == "service-account-key-file"]
        accepted = [match[0] for file in files for match in _blocks(file, "[A-Z ]+")]
        if any(_public_key(block) != key.public_key() for block in accepted):
            remedy = "Finish that rotation, so that --service-account-key-file has only the key that signs."
            found.report.block("The API server also accepts the tokens of another key.", remedy, host.name)
    return f"{text}\n"


def _public_key(block: str) -> object:
    with suppress(*UNREADABLE):
        if "PRIVATE" in block:
            return certificates.load_signer(block).public_key()
        if "CERTIFICATE" in block:
            return x509.load_pem_x509_certificate(block.encode()).public_key()
        return serialization.load_pem_public_key(block.encode())
    return None


def _encryption(found: Found) -> list[dict[str, Any]]:
    flag, report = "encryption-provider-config", found.report
    settings: list[Any] = [
        document(process.file(flag)).get("resources") if process.flags.get(flag) else []
        for _, process in found.running(API)
    ]
    resources = settings[0]
    if any(other != resources for other in settings):
        report.block("The API servers have different encryption settings.", "Give them all the same file.")
        return []
    try:
        kinds = [kind for entry in resources for provider in entry["providers"] for kind in provider]
        entry = encryption.entry_for_secrets(resources)
        first = next(iter(entry["providers"][0])) if entry else "identity"
    except (TypeError, LookupError, StopIteration):
        report.block("The API servers' EncryptionConfiguration cannot be read.", f"Check the file of --{flag}.")
        return []
    if set(kinds) - set(LOCAL_PROVIDERS):
        remedy = "Encrypt them again with a local key, such as secretbox, and remove that provider."
        report.block("Objects are encrypted through a KMS plug-in, which new hosts would not have.", remedy)
    if first == "identity":
        report.facts["Secrets"] = "Not encrypted"
        report.keep("Secrets stay unencrypted in etcd, until you rotate the encryption key after the takeover.")
    else:
        report.facts["Secrets"] = f"Encrypted with {first}"
        report.keep("The keys that encrypt Secrets.")
    return list(resources or ())


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(serialization.Encoding.PEM).decode()
