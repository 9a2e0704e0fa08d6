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
USUAL = [headings[0] for headings in HEADINGS.values()]
PORTS = ("sshPort", "port", "authorizerPort")
TAG = re.compile(r"tags? ?[:.] ?(.+)", re.I)


def letters(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


_FIELDS = {letters(heading): field for field, headings in HEADINGS.items() for heading in headings}


def field_of(heading: str) -> str:
    """`tags.KEY` for a column that holds one tag. Empty for a column that means nothing here."""
    if tag := TAG.fullmatch(heading):
        return f"{TAGS}.{tag[1]}"
    return _FIELDS.get(letters(heading), "")
