"""Takes secrets out of a support bundle's text: those that the console knows, and whatever looks like one."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from clusters.models import Cluster
from console.core.values.secrets import unpack
from nodes.engine.topology.keys import ClusterKeys
from nodes.models import Node
from nodes.values import configurations

MASK = "[redacted]"
#: Replacing anything shorter would tear ordinary words apart.
MIN_LENGTH = 6
_NAME = r"(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|private)[-_]?key)"
PATTERNS = [
    (
        re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.{0,20000}?-----END [A-Z ]{0,30}PRIVATE KEY-----", re.S),
        MASK,
    ),
    (re.compile(r"\beyJ[-\w]{8,}\.[-\w]{8,}\.[-\w]*|\bmoorage(?:-kubectl)?_[-\w]{20,}"), MASK),
    (re.compile(r"\b(Bearer|Basic) +[-\w.~+/=]{12,}"), rf"\1 {MASK}"),
    (re.compile(r"://[^\s/@]{1,500}@"), f"://{MASK}@"),
    # The value of such a name, unless it is the path of a file.
    (re.compile(rf"({_NAME}\\?\"? ?[=:] ?\\?[\"']?)(?![/\[])[^\s\"'\\,&]{{4,}}", re.I), rf"\1{MASK}"),
]


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret) if len(form) >= MIN_LENGTH}
        self.known = sorted(forms, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for pattern, replacement in PATTERNS[:1]:  # first, since its lines may be known ones
            text = pattern.sub(replacement, text)
        for secret in self.known:
            text = text.replace(secret, MASK)
        for pattern, replacement in PATTERNS[1:]:
            text = pattern.sub(replacement, text)
        return text


def secrets_of(cluster: Cluster, nodes: Iterable[Node]) -> Iterator[str]:
    keys = ClusterKeys.of(cluster)
    pairs = [keys.console, *keys.authorities.values(), *(keys.rotation.authorities.values() if keys.rotation else ())]
    yield from (*(pair.key for pair in pairs), *keys.service_account_keys, *keys.encryption_keys.values())
    yield from filter(_is_key, _texts(keys.inherited_encryption))
    yield cluster.recovery_passphrase
    running = configurations.in_use(cluster.setups, *configurations.PARTS)
    for logins in (cluster.registry_logins, *(config.logins for config in running)):
        yield from (form for user, password in logins.values() for form in (password, f"{user}:{password}"))
    for files in (unpack(cluster.service_files), *(config.files for config in running)):
        # A program quotes only a part of a file that it cannot read. Words without a digit are mostly its keywords.
        yield from (word for text in _texts(files) for word in re.findall(r"[-\w+/=.]{12,}", text) if _is_opaque(word))
    for settings in (cluster.rke_config, *(config.config for config in running)):
        for service in (settings.get("services") or {}).values():
            yield from (variable.partition("=")[2] for variable in service.get("extraEnv") or ())
    for node in nodes:
        yield from (node.ssh_key, *_texts(unpack(node.host_secrets)), *_texts(unpack(node.snapshot_secrets)))


def _is_key(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9+/]{22,}=*", text))


def _is_opaque(word: str) -> bool:
    return any(map(str.isdigit, word)) and ".k8s.io" not in word


def _forms(secret: str) -> Iterator[str]:
    """Each line as it is and as JSON or a quoted log has it, and the whole in base64."""
    for line in secret.splitlines():
        if not line.startswith("-----"):
            yield from (line.strip(), json.dumps(line.strip())[1:-1])
    yield base64.b64encode(secret.encode()).decode() if len(secret) >= MIN_LENGTH else ""


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
