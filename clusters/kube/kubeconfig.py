"""Reads and writes kubeconfigs. Reading one never runs a program or opens a file."""

import base64
import binascii
import re
import ssl
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import httpx2 as httpx

from console.core.formats import yaml
from console.core.values import names
from console.core.values.problems import Invalid, Problem, suggestion

from . import service_account
from .connection import Connection, Proxy, url_host

FIELD = "kubeconfig"
CONTEXT_FIELD = "kube_context"
MAX_CHOICES = 200
MAX_NAME_LENGTH = 500
CONTROL_CHARACTER = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff]")
FLATTEN = "Moorage opens no files. Put their content in the kubeconfig: kubectl config view --raw --flatten --minify"
USED_KEYS = {
    "cluster": ("server", "proxy-url", "tls-server-name", "certificate-authority-data", "insecure-skip-tls-verify"),
    "user": ("token", "client-certificate-data", "client-key-data"),
}
REFUSED_KEYS = {
    "exec": f"runs a program to sign in, and Moorage runs none. {service_account.ADVICE}",
    "auth-provider": f"signs in through a plug-in, and Moorage runs none. {service_account.ADVICE}",
    "username": f"signs in with a password, which Kubernetes no longer accepts. {service_account.ADVICE}",
    "tokenFile": "names a token file. Moorage opens no files; put the token itself under `token`.",
    "client-certificate": f"names a certificate file. {FLATTEN}",
    "client-key": f"names a key file. {FLATTEN}",
    "certificate-authority": f"names a CA file. {FLATTEN}",
    "as": "impersonates another user (`as`), which is not supported.",
    "as-groups": "impersonates a group (`as-groups`), which is not supported.",
}


@dataclass(frozen=True)
class ContextChoice:
    """One of a file's contexts, as the import form shows it. It holds no secret."""

    name: str
    is_current: bool
    summary: str = ""
    refusal: str = ""


class _File:
    def __init__(self, text: str) -> None:
        documents = yaml.load_all(text, FIELD)
        if len(documents) != 1 or not isinstance(documents[0], dict) or not documents[0].get("contexts"):
            raise _invalid("This is not a kubeconfig: expected one document with clusters, users and contexts.")
        self.by_name = {kind: _by_name(documents[0], kind) for kind in ("context", "cluster", "user")}
        self.contexts = list(self.by_name["context"])
        self.current = _text(documents[0], "current-context")

    def entry(self, kind: str, name: str, context: str) -> dict[str, Any]:
        found = self.by_name[kind].get(name)
        if not found and not name:
            raise _invalid(f"The context '{context}' names no {kind}.")
        if not found:
            raise _invalid(f"The context '{context}' names the {kind} '{name[:200]}', which the file does not have.")
        if len(found) > 1:
            raise _invalid(f"The file has more than one {kind} named '{name[:200]}'.")
        if not isinstance(found[0], dict):
            raise _invalid(f"The {kind} '{name[:200]}' must be a mapping.")
        return found[0]


def read(text: str, context: str = "", only_if_present: bool = False) -> tuple[str, Connection]:
    """Returns the chosen context's name and its connection. Only that context has to be valid.

    With `only_if_present`, a `context` that the file lacks is ignored instead of refused.
    """
    file = _File(text)
    context = _choose_context(file, context, only_if_present)
    return context, _connection(file, context)


def minify(text: str, context: str) -> str:
    """Keeps only the keys that Moorage uses, of one context that `read` has accepted. It is idempotent."""
    file = _File(text)
    chosen = file.entry("context", context, context)
    named = {kind: _text(chosen, kind) for kind in USED_KEYS}
    config: dict[str, Any] = {"apiVersion": "v1", "kind": "Config", "current-context": context}
    config["contexts"] = [{"name": context, "context": named}]
    for kind, keys in USED_KEYS.items():
        entry = file.entry(kind, named[kind], context)
        used = {key: _text(entry, key) for key in keys if _text(entry, key)}
        config[f"{kind}s"] = [{"name": named[kind], kind: used}]
    return yaml.dump(config)


def list_contexts(text: str, in_use: str = "") -> list[ContextChoice]:
    """Lists a file's contexts. The list is empty for an unreadable file, and `read` then says why."""
    try:
        file = _File(text)
    except Invalid:
        return []
    known = [name for name in file.contexts if 0 < len(name) <= MAX_NAME_LENGTH]
    known.sort(key=lambda name: name not in (file.current, in_use))  # so that these two are never cut off
    return [_offer(file, name) for name in known[:MAX_CHOICES]]


def _offer(file: _File, name: str) -> ContextChoice:
    try:
        return ContextChoice(name, name == file.current, summary=_summary(_connection(file, name)))
    except Invalid as invalid:
        return ContextChoice(name, name == file.current, refusal=str(invalid))


def _summary(connection: Connection) -> str:
    summary = connection.server
    if connection.proxy:
        summary += f", through {connection.proxy.url}"
    summary += ", with a client certificate." if connection.certificate else ", with a token."
    if connection.insecure:
        summary += " TLS is not verified."
    if connection.has_expired:
        summary += " Its credential has expired."
    return summary


def _connection(file: _File, context: str) -> Connection:
    chosen = file.entry("context", context, context)
    cluster = file.entry("cluster", _text(chosen, "cluster"), context)
    user = file.entry("user", _text(chosen, "user"), context)
    for part in (user, cluster):
        for key, why in REFUSED_KEYS.items():
            # As in kubectl, inline data wins over a path.
            if part.get(key) and not part.get(f"{key}-data"):
                raise _invalid(f"The context '{context}' {why}")
    connection = Connection(
        server=_server(_text(cluster, "server")),
        proxy=_proxy(_text(cluster, "proxy-url")),
        tls_server_name=_text(cluster, "tls-server-name").lower(),
        ca=_pem(cluster, "certificate-authority-data"),
        insecure=_flag(cluster, "insecure-skip-tls-verify"),
        token=_text(user, "token"),
        certificate=_pem(user, "client-certificate-data"),
        key=_pem(user, "client-key-data"),
    )
    _validate(connection, context)
    return connection


def write(name: str, connection: Connection, user_name: str, credential: dict[str, str], namespace: str = "") -> str:
    """Writes a kubeconfig with one context for each API server. The first is the current one."""
    url = urlsplit(connection.server)
    servers = {name: connection.server}
    servers |= {f"{name}-{host}": f"https://{url_host(host)}:{url.port}" for host in connection.other_hosts}
    cluster_keys = {
        "certificate-authority-data": encode(connection.ca),
        "tls-server-name": connection.tls_server_name,
        "insecure-skip-tls-verify": connection.insecure,
        "proxy-url": connection.proxy and connection.proxy.url,  # without the password, which stays in the console
    }
    cluster_keys = {key: value for key, value in cluster_keys.items() if value}
    user = f"{user_name}@{name}"
    context = {"user": user}
    if namespace:
        context["namespace"] = namespace
    return yaml.dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [
                {"name": key, "cluster": {"server": server, **cluster_keys}} for key, server in servers.items()
            ],
            "users": [{"name": user, "user": credential}],
            "contexts": [{"name": key, "context": {"cluster": key, **context}} for key in servers],
        }
    )


def encode(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()


def _invalid(message: str, field: str = FIELD) -> Invalid:
    return Invalid(Problem(field, message))


def _by_name(config: dict[str, Any], kind: str) -> dict[str, list[Any]]:
    entries = config.get(f"{kind}s") or []
    found = defaultdict(list)
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise _invalid(f"`{kind}s` must be a list of entries, each with a name.")
    for entry in entries:
        found[_text(entry, "name")].append(entry.get(kind) or {})
    return found


def _choose_context(file: _File, wanted: str, only_if_present: bool) -> str:
    known = file.contexts
    if only_if_present and wanted not in known:
        wanted = ""
    chosen = wanted or file.current
    if not chosen and len(known) == 1:
        chosen = known[0]
    if chosen in known and len(chosen) <= MAX_NAME_LENGTH:
        return chosen
    choices = ", ".join(f"'{name[:200]}'" for name in known[:30])
    cause = "The file has no current context."
    if chosen:
        cause = f"The file has no context '{chosen[:200]}'.{suggestion(chosen, known)}"
    raise _invalid(f"{cause} Choose one of {choices}.", CONTEXT_FIELD)


def _text(part: dict[str, Any], key: str) -> str:
    value = part.get(key)
    if isinstance(value, dict | list):
        raise _invalid(f"`{key}` must be text.")
    text = "" if value is None else str(value).strip()
    if CONTROL_CHARACTER.search("".join(text.split())):
        raise _invalid(f"`{key}` holds a control character.")
    return text


def _flag(part: dict[str, Any], key: str) -> bool:
    text = _text(part, key).lower()
    if text not in ("true", "yes", "on", "false", "no", "off", ""):
        raise _invalid(f"`{key}` must be true or false.")
    return text in ("true", "yes", "on")


def _pem(part: dict[str, Any], key: str) -> str:
    text = _text(part, key)
    if text in ("DATA+OMITTED", "REDACTED"):
        raise _invalid(f"`{key}` was left out by kubectl. Export it with: kubectl config view --raw --flatten --minify")
    try:
        pem = base64.b64decode("".join(text.split()), validate=True).decode("ascii")
    except (binascii.Error, ValueError):
        pem = "?"  # refused below
    if pem and ("-----BEGIN " not in pem or "\x00" in pem):
        raise _invalid(f"`{key}` must be PEM in base64.")
    return pem


def _url(text: str) -> SplitResult | None:
    """Parses a URL, and returns None unless it names a host that the client can connect to."""
    if not text.isascii() or len(text.split()) != 1 or len(text) > 1000:
        return None
    try:
        url = urlsplit(text)
        is_valid = httpx.URL(text).host and 0 < len(url.hostname or "") <= 253 and url.port != 0
    except (ValueError, httpx.InvalidURL):
        return None
    return url if is_valid and not (url.query or url.fragment) else None


def _server(text: str) -> str:
    url = _url(text if "://" in text else f"https://{text}")
    if not url or url.username or url.password:
        raise _invalid("`server` must be a URL such as https://kubernetes.example.org:6443.")
    if url.scheme != "https":
        raise _invalid("`server` must use https, since the credential is sent to it.")
    return f"https://{url.netloc.lower()}{url.path.rstrip('/')}"


def _proxy(text: str) -> Proxy | None:
    if not text:
        return None
    url = _url(text)
    if not url or url.scheme not in ("http", "https", "socks5") or url.path.strip("/"):
        raise _invalid("`proxy-url` must be an http, https or socks5 URL, such as http://proxy.example.org:3128.")
    user, password = unquote(url.username or ""), unquote(url.password or "")
    if url.scheme == "socks5" and max(len(user.encode()), len(password.encode())) > 255:
        raise _invalid("The user and the password of a SOCKS5 proxy may each have 255 bytes.")
    return Proxy(url=f"{url.scheme}://{url.netloc.rpartition('@')[2].lower()}", user=user, password=password)


def _validate(connection: Connection, context: str) -> None:
    if connection.token == "REDACTED":
        raise _invalid("`token` was left out by kubectl. Export it with: kubectl config view --raw --flatten --minify")
    if not connection.token.isascii() or len(connection.token.split()) > 1:
        raise _invalid("`token` must be one word of plain characters, with no line break.")
    if connection.tls_server_name and not names.is_dns_name(connection.tls_server_name):
        raise _invalid("`tls-server-name` must be a host name.")
    if bool(connection.certificate) != bool(connection.key):
        raise _invalid("`client-certificate-data` and `client-key-data` go together, and one is missing.")
    if not (connection.token or connection.certificate):
        problem = f"The context '{context}' has neither a token nor a client certificate."
        raise _invalid(f"{problem} {service_account.ADVICE}")
    if connection.insecure and connection.ca:
        raise _invalid("The cluster has both a CA and `insecure-skip-tls-verify`. Remove one.")
    # Neither check loads the system's roots, which would be slow for a file with many contexts.
    try:
        if connection.ca:
            connection.model_copy(update={"certificate": ""}).tls_context()
    except ssl.SSLError:
        raise _invalid("`certificate-authority-data` holds no certificate that can be read.") from None
    try:
        connection.model_copy(update={"insecure": True}).tls_context()
    except ssl.SSLError:
        raise _invalid("The client certificate and key cannot be read, or do not belong together.") from None
