"""Reads a kubeconfig without running a program or opening a file, and writes one."""

import base64
import binascii
import ssl
import unicodedata
from typing import Any
from urllib.parse import urlsplit

from console.core import names, yaml
from console.core.problems import Invalid, Problem, suggestion

from .connection import Connection, in_url

FIELD, CONTEXT_FIELD = "kubeconfig", "kube_context"

USE_A_SERVICE_ACCOUNT = (
    "Make a service account and put its token in the kubeconfig: "
    "kubectl -n kube-system create serviceaccount moorage && "
    "kubectl create clusterrolebinding moorage --clusterrole=cluster-admin --serviceaccount=kube-system:moorage && "
    "kubectl -n kube-system create token moorage --duration=8760h"
)
FLATTEN = "Moorage opens no files. Put their content in the kubeconfig: kubectl config view --raw --flatten --minify"
REFUSED_KEYS = {
    "exec": f"runs a program to sign in, and Moorage runs none. {USE_A_SERVICE_ACCOUNT}",
    "auth-provider": f"signs in through a plug-in, and Moorage runs none. {USE_A_SERVICE_ACCOUNT}",
    "username": f"signs in with a password, which Kubernetes no longer accepts. {USE_A_SERVICE_ACCOUNT}",
    "tokenFile": "names a token file. Moorage opens no files; put the token itself under `token`.",
    "client-certificate": f"names a certificate file. {FLATTEN}",
    "client-key": f"names a key file. {FLATTEN}",
    "certificate-authority": f"names a CA file. {FLATTEN}",
    "proxy-url": "goes through a proxy (`proxy-url`), which is not supported.",
    "as": "impersonates another user (`as`), which is not supported.",
    "as-groups": "impersonates a group (`as-groups`), which is not supported.",
}


def read(text: str, context: str = "", only_if_present: bool = False) -> tuple[str, Connection]:
    """The chosen context's name and its connection. Only that context has to be sound."""
    documents = yaml.load_all(text, FIELD)
    if len(documents) != 1 or not isinstance(documents[0], dict) or not documents[0].get("contexts"):
        raise _invalid("This is not a kubeconfig: expected one document with clusters, users and contexts.")
    config = documents[0]
    context = _choose_context(config, context, only_if_present)
    chosen = _entry(config, "context", context, context)
    cluster = _entry(config, "cluster", _text(chosen, "cluster"), context)
    user = _entry(config, "user", _text(chosen, "user"), context)
    for part in (user, cluster):
        for key, why in REFUSED_KEYS.items():
            # As in kubectl, inline data wins over a path.
            if part.get(key) and not part.get(f"{key}-data"):
                raise _invalid(f"The context '{context}' {why}")
    connection = Connection(
        server=_server(_text(cluster, "server")),
        tls_server_name=_text(cluster, "tls-server-name").lower(),
        ca=_pem(cluster, "certificate-authority-data"),
        insecure=_flag(cluster, "insecure-skip-tls-verify"),
        token=_text(user, "token"),
        certificate=_pem(user, "client-certificate-data"),
        key=_pem(user, "client-key-data"),
    )
    _check(connection, context)
    return context, connection


def write(name: str, connection: Connection, user_name: str, credential: dict[str, str], namespace: str = "") -> str:
    """One context for each API server, the first being current."""
    url = urlsplit(connection.server)
    servers = {name: connection.server}
    servers |= {f"{name}-{host}": f"https://{in_url(host)}:{url.port}" for host in connection.other_hosts}
    trust = {
        "certificate-authority-data": encode(connection.ca),
        "tls-server-name": connection.tls_server_name,
        "insecure-skip-tls-verify": connection.insecure,
    }
    trust = {key: value for key, value in trust.items() if value}
    user = f"{user_name}@{name}"
    context = {"user": user, **({"namespace": namespace} if namespace else {})}
    return yaml.dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": each, "cluster": {"server": server, **trust}} for each, server in servers.items()],
            "users": [{"name": user, "user": credential}],
            "contexts": [{"name": each, "context": {"cluster": each, **context}} for each in servers],
        }
    )


def encode(pem: str) -> str:
    return base64.b64encode(pem.encode()).decode()


def _invalid(message: str, field: str = FIELD) -> Invalid:
    return Invalid(Problem(field, message))


def _entries(config: dict[str, Any], kind: str) -> list[dict[str, Any]]:
    entries = config.get(f"{kind}s") or []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise _invalid(f"`{kind}s` must be a list of entries, each with a name.")
    return entries


def _entry(config: dict[str, Any], kind: str, name: str, context: str) -> dict[str, Any]:
    found = [entry.get(kind) or {} for entry in _entries(config, kind) if _text(entry, "name") == name]
    if not found:
        raise _invalid(f"The context '{context}' names the {kind} '{name[:200]}', which the file does not have.")
    if len(found) > 1:
        raise _invalid(f"The file has more than one {kind} named '{name[:200]}'.")
    if not isinstance(found[0], dict):
        raise _invalid(f"The {kind} '{name[:200]}' must be a mapping.")
    return found[0]


def _choose_context(config: dict[str, Any], wanted: str, only_if_present: bool) -> str:
    known = [_text(entry, "name") for entry in _entries(config, "context")]
    wanted = "" if only_if_present and wanted not in known else wanted
    chosen = wanted or _text(config, "current-context") or (known[0] if len(known) == 1 else "")
    if chosen in known and len(chosen) <= 500:
        return chosen
    choices = ", ".join(f"'{name[:200]}'" for name in known[:30])
    cause = f"The file has no context '{chosen[:200]}'.{suggestion(chosen, known)}" if chosen else ""
    raise _invalid(f"{cause or 'The file has no current context.'} Choose one of {choices}.", CONTEXT_FIELD)


def _text(part: dict[str, Any], key: str) -> str:
    value = part.get(key)
    if isinstance(value, dict | list):
        raise _invalid(f"`{key}` must be text.")
    text = "" if value is None else str(value).strip()
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in "".join(text.split())):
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
        pem = "?"
    if pem and ("-----BEGIN " not in pem or "\x00" in pem):
        raise _invalid(f"`{key}` must be PEM in base64.")
    return pem


def _server(text: str) -> str:
    try:
        url = urlsplit(text if "://" in text else f"https://{text}")
        is_sound = url.hostname and url.port != 0 and not (url.username or url.password or url.query or url.fragment)
    except ValueError:
        is_sound = False
    if not is_sound or not text.isascii() or len(text.split()) != 1 or len(text) > 1000:
        raise _invalid("`server` must be a URL such as https://kubernetes.example.org:6443.")
    if url.scheme != "https":
        raise _invalid("`server` must use https, since the credential is sent to it.")
    return f"https://{url.netloc.lower()}{url.path.rstrip('/')}"


def _check(connection: Connection, context: str) -> None:
    if connection.token == "REDACTED":
        raise _invalid("`token` was left out by kubectl. Export it with: kubectl config view --raw --flatten --minify")
    if not connection.token.isascii() or len(connection.token.split()) > 1:
        raise _invalid("`token` must be one word of plain characters, with no line break.")
    if connection.tls_server_name and not names.is_dns_name(connection.tls_server_name):
        raise _invalid("`tls-server-name` must be a host name.")
    if bool(connection.certificate) != bool(connection.key):
        raise _invalid("`client-certificate-data` and `client-key-data` go together, and one is missing.")
    if not (connection.token or connection.certificate):
        raise _invalid(f"The context '{context}' has neither a token nor a client certificate. {USE_A_SERVICE_ACCOUNT}")
    if connection.insecure and connection.ca:
        raise _invalid("The cluster has both a CA and `insecure-skip-tls-verify`. Remove one.")
    try:
        connection.model_copy(update={"certificate": ""}).tls_context()
    except ssl.SSLError:
        raise _invalid("`certificate-authority-data` holds no certificate that can be read.") from None
    try:
        connection.tls_context()
    except ssl.SSLError:
        raise _invalid("The client certificate and key cannot be read, or do not belong together.") from None
