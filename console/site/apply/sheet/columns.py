"""Maps the headings of a sheet's columns to the fields of a host."""

import re

NAME = "name"
ADDRESS = "fqdn"
HOSTNAME = "hostname"
TAGS = "tags"
#: The accepted headings for each field of a host's spec. The first is the one that the docs use.
HEADINGS = {
    NAME: ("name", "server", "server name", "machine", "node"),
    HOSTNAME: ("host name", "host"),
    ADDRESS: ("address", "fqdn", "ip", "ip address", "ipv4", "ssh address"),
    "location": ("location", "site"),
    "hostClusterName": ("host cluster", "host cluster name", "rack"),
    "sshUser": ("ssh user", "user", "user name"),
    "sshPort": ("ssh port",),
    "sshCredential": ("ssh key", "ssh credential", "credential"),
    "hostKeyFingerprint": ("fingerprint", "host key fingerprint"),
    "internalAddress": ("internal address", "internal ip", "private ip"),
    "port": ("agent port", "port"),
    "authorizerPort": ("authorizer port",),
    "certificate": ("certificate",),
    "description": ("description", "notes", "comment"),
    TAGS: ("tags",),
}
#: Headings that inventory tools export, often beside one of the above. They count only if no column has the field yet.
FALLBACKS = {
    NAME: ("device", "device name"),
    ADDRESS: ("primary ip", "primary ip4", "primary ipv4", "ipv4 address", "primary ip6", "ipv6 address"),
}
STANDARD_HEADINGS = [headings[0] for headings in HEADINGS.values()]
PORTS = ("sshPort", "port", "authorizerPort")
TAG = re.compile(r"tags? ?[:.] ?(.+)", re.I)


def normalize(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


_FIELDS = {normalize(heading): field for field, headings in HEADINGS.items() for heading in headings}
_FALLBACKS = {normalize(heading): field for field, headings in FALLBACKS.items() for heading in headings}


def fields_of(headings: list[str]) -> list[str]:
    """Returns the field for each heading. What a heading means can depend on the other headings."""
    fields = [_field_of(heading) for heading in headings]
    normalized = [normalize(heading) for heading in headings]
    if "site" in normalized and "location" in normalized:  # then a location is a room, as in NetBox
        fields[normalized.index("location")] = ""
    for heading, field in _FALLBACKS.items():
        is_taken = field in fields or (field == NAME and HOSTNAME in fields)
        if heading in normalized and not is_taken:
            fields[normalized.index(heading)] = field
    return fields


def _field_of(heading: str) -> str:
    """Returns `tags.KEY` for a column that holds one tag, and "" for an unknown column."""
    if tag := TAG.fullmatch(heading):
        return f"{TAGS}.{tag[1]}"
    return _FIELDS.get(normalize(heading), "")
