"""Kubernetes' label selectors, as database filters."""

import re

from django.db.models import Q

from console.core.values import names

MAX_TERMS = 20
_TERM = re.compile(
    r"!\s*(?P<absent>[^\s!=(),]+)"
    r"|(?P<key>[^\s!=(),]+)(?:\s*(?P<operator>==|=|!=)\s*(?P<value>[^\s!=(),]*)"
    r"|\s+(?P<set_operator>in|notin)\s*\((?P<values>[^()]*)\))?"
)


def parse(selector: str, column: str = "labels") -> Q:
    """Convert a selector to a filter. Raises ValueError with a message for the user."""
    terms = re.split(r",(?![^()]*\))", selector)
    if len(terms) > MAX_TERMS:
        raise ValueError(f"A selector may have at most {MAX_TERMS} terms.")
    return Q(*(_term(term.strip(), column) for term in terms))


def _term(text: str, column: str) -> Q:
    match = _TERM.fullmatch(text)
    if not match or not names.is_key(match["absent"] or match["key"]):
        raise ValueError(f"'{text[:80]}' is not a selector. Write team=web, team!=web, team in (a,b), team or !team.")
    if match["absent"]:
        return ~Q((f"{column}__has_key", match["absent"]))
    operator = match["operator"] or match["set_operator"]
    if not operator:
        return Q((f"{column}__has_key", match["key"]))
    values = [match["value"]] if match["operator"] else match["values"].split(",")
    one_of = Q(*((f"{column}__contains", {match["key"]: value.strip()}) for value in values), _connector=Q.OR)
    return ~one_of if operator in ("!=", "notin") else one_of
