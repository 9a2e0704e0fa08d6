"""Repository names, token scopes and error bodies of the OCI distribution protocol."""

import re
from collections.abc import Iterable
from typing import Any

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
MAX_NAME_LENGTH = 255
MAX_SCOPES = 50
ACTION_BY_METHOD = {"GET": "pull", "HEAD": "pull", "POST": "push", "PUT": "push", "PATCH": "push", "DELETE": "delete"}


def is_repository(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and bool(re.fullmatch(rf"{_COMPONENT}(?:/{_COMPONENT})*", name))


def parse_scopes(scopes: Iterable[str]) -> dict[str, set[str]]:
    """Returns the requested actions by repository. Other scopes, such as the catalog, are ignored."""
    requested: dict[str, set[str]] = {}
    for scope in " ".join(scopes).split()[:MAX_SCOPES]:
        match = re.fullmatch(r"repository:([^:]+):(.*)", scope)
        if match and is_repository(match[1]):
            actions = match[2].split(",")
            requested.setdefault(match[1], set()).update(ACTION_BY_METHOD.values() if "*" in actions else actions)
    return requested


def repository_from_path(path: str) -> str:
    """Returns the repository that a request path names, or ""."""
    match = re.fullmatch(r"/v2/(.+)/(?:tags/list|blobs/uploads/[^/]*|(?:manifests|blobs|referrers)/[^/]+)", path)
    return match[1] if match and is_repository(match[1]) else ""


def error(code: str, message: str) -> dict[str, Any]:
    return {"errors": [{"code": code, "message": message}]}
