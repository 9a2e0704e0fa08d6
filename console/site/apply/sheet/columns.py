"""What a column's heading means."""

import re

NAME, ADDRESS, HOSTNAME, TAGS = "name", "fqdn", "hostname", "tags"
#: By the field of a host's spec. The first heading of each is the one that the docs give.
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
#: What inventory tools export, often beside one of the above. Each counts only where no column has its field yet.
FALLBACKS = {
    NAME: ("device", "device name"),
    ADDRESS: ("primary ip", "primary ip4", "primary ipv4", "ipv4 address", "primary ip6", "ipv6 address"),
}
USUAL = [headings[0] for headings in HEADINGS.values()]
PORTS = ("sshPort", "port", "authorizerPort")
TAG = re.compile(r"tags? ?[:.] ?(.+)", re.I)


def letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


_FIELDS = {letters(heading): field for field, headings in HEADINGS.items() for heading in headings}


_FALLBACKS = {letters(heading): field for field, headings in FALLBACKS.items() for heading in headings}


def fields_of(headings: list[str]) -> list[str]:
    """One for each heading, as `field_of` gives it, but in the light of the others."""
    fields, spelt = list(map(field_of, headings)), list(map(letters, headings))
    if "site" in spelt and "location" in spelt:  # then a location is a room, as in NetBox
        fields[spelt.index("location")] = ""
    for heading, field in _FALLBACKS.items():
        is_named = field in fields or (field == NAME and HOSTNAME in fields)
        if heading in spelt and not is_named:
            fields[spelt.index(heading)] = field
    return fields


def field_of(heading: str) -> str:
    """`tags.KEY` for a column that holds one tag. Empty for a column that means nothing here."""
    if tag := TAG.fullmatch(heading):
        return f"{TAGS}.{tag[1]}"
    return _FIELDS.get(letters(heading), "")
