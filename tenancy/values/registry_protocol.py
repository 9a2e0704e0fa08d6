"""The grammar of the registry's protocol: names, scopes and errors. Pure."""

import re
from collections.abc import Iterable
from typing import Any

_COMPONENT = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
MAX_NAME_LENGTH = 255
MAX_SCOPES = 50
ACTION_OF = {"GET": "pull", "HEAD": "pull", "POST": "push", "PUT": "push", "PATCH": "push", "DELETE": "delete"}


def is_repository(name: str) -> bool:
    return len(name) <= MAX_NAME_LENGTH and bool(re.fullmatch(rf"{_COMPONENT}(?:/{_COMPONENT})*", name))


def asked_in(scopes: Iterable[str]) -> dict[str, set[str]]:
    """Actions by repository. Whatever else is asked for, the catalog included, is left out."""
    asked: dict[str, set[str]] = {}
    for scope in " ".join(scopes).split()[:MAX_SCOPES]:
        found = re.fullmatch(r"repository:([^:]+):(.*)", scope)
        if found and is_repository(found[1]):
            actions = found[2].split(",")
            asked.setdefault(found[1], set()).update(ACTION_OF.values() if "*" in actions else actions)
    return asked


def repository_in(path: str) -> str:
    """Empty where the path names none."""
    found = re.fullmatch(r"/v2/(.+)/(?:tags/list|blobs/uploads/[^/]*|(?:manifests|blobs|referrers)/[^/]+)", path)
    return found[1] if found and is_repository(found[1]) else ""


def error(code: str, message: str) -> dict[str, Any]:
    return {"errors": [{"code": code, "message": message}]}
