"""Parses request bodies, within limits on their size and depth."""

import json
import re
from collections import Counter
from itertools import islice
from typing import IO, Any

from django.conf import settings
from rest_framework.exceptions import APIException, ParseError
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser

MAX_DEPTH = 32
MAX_VALUES = 50_000
#: Matches once for each key or value: a string, a number, a word, or an object or list that follows another value.
TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\w.+-]++|,\s*+[\[{]', re.DOTALL)


class TooLarge(APIException):
    status_code = 413
    default_detail = "The body is larger than 8 MiB."


class AnyAccept(DefaultContentNegotiation):
    """Ignores Accept. Each route has one format, and a client that accepts only a download's must still get errors."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


class JSONParser(BaseParser):
    """Refuses JSON that would silently lose data, such as a duplicate key, or that PostgreSQL cannot store."""

    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        body = stream.read(settings.DATA_UPLOAD_MAX_MEMORY_SIZE + 1)
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise TooLarge
        if next(islice(TOKEN.finditer(body), MAX_VALUES, None), None):  # counted before parsing
            raise ParseError(f"The body holds more than {MAX_VALUES:,} keys and values.")
        try:
            # Fractions stay text, so that the version 1.30 does not become 1.3.
            data = json.loads(body, object_pairs_hook=_unique_keys, parse_float=str, parse_constant=str)
            _check(data, 1)
        except RecursionError:
            raise ParseError(f"The body is nested more than {MAX_DEPTH} deep.") from None
        except UnicodeError:
            raise ParseError("The body is not valid Unicode text.") from None
        except ValueError as error:
            raise ParseError(f"The body is not valid JSON: {error}.") from None
        if not isinstance(data, dict):
            raise ParseError("The body must be a JSON object.")
        return data


class MergePatchParser(JSONParser):
    media_type = "application/merge-patch+json"


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    unique = dict(pairs)
    if len(unique) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:80]!a} appears twice in one object")
    return unique


def _check(value: Any, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, str) and b"\x00" in value.encode():
        raise ValueError("it holds a null character")
    if isinstance(value, dict | list):
        for child in (*value, *value.values()) if isinstance(value, dict) else value:
            _check(child, depth + 1)
