"""Takes a manifest's values out of what a server says, since its errors quote them."""

import base64
import json
import re
from collections.abc import Iterable
from contextlib import suppress

from .objects import Object, dig, walk

MIN_SECRET_LENGTH = 4
MAX_MESSAGE_LENGTH = 1500


def secrets_in(objects: Iterable[Object]) -> set[str]:
    found = set()
    for obj in (each for each in objects if each["kind"] == "Secret"):
        found |= {str(each) for each in walk([dig(obj, "data"), dig(obj, "stringData")]) if isinstance(each, str | int)}
    for value in list(found):
        with suppress(ValueError):
            found.add(base64.b64decode(value, validate=True).decode())
    return found


def values_in(obj: Object) -> set[str]:
    """A bootstrap file can hold a password as well as a Secret can."""
    body = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind")}
    return {each for each in walk(body) if isinstance(each, str)} - {obj["metadata"]["name"]}


def redact(message: str, hidden: Iterable[str]) -> str:
    pieces = {piece.strip() for value in hidden for piece in (value, *value.splitlines())}
    pieces |= {json.dumps(piece, ensure_ascii=False)[1:-1] for piece in pieces}
    for piece in sorted(pieces, key=len, reverse=True):
        if len(piece) >= MIN_SECRET_LENGTH:
            message = message.replace(piece, "…")
    return re.sub(r"[\s\x00]+", " ", message).strip()[:MAX_MESSAGE_LENGTH]
