"""What the Hetzner stand-in sells, in the shapes of the real API."""

WITHDRAWN = {"announced": "2025-10-16T06:00:00+00:00", "unavailable_after": "2025-12-31T23:59:59+00:00"}
ENDING = {"announced": "2025-10-16T06:00:00+00:00", "unavailable_after": "2999-01-01T00:00:00+00:00"}

LOCATIONS = [
    {"id": number, "name": name, "description": city, "city": city, "country": country, "network_zone": zone}
    for number, (name, city, country, zone) in enumerate(
        [
            ("fsn1", "Falkenstein", "DE", "eu-central"),
            ("nbg1", "Nuremberg", "DE", "eu-central"),
            ("hel1", "Helsinki", "FI", "eu-central"),
            ("ash", "Ashburn, VA", "US", "us-east"),
        ],
        1,
    )
]
EUROPE = dict.fromkeys(("fsn1", "nbg1", "hel1"))


def _server_type(number, name, cores, memory, disk, deprecations, architecture="x86"):
    offers = [
        {"id": each["id"], "name": each["name"], "deprecation": deprecations[each["name"]]}
        | {"available": (name, each["name"]) != ("cx33", "hel1"), "recommended": False}
        for each in LOCATIONS
        if each["name"] in deprecations
    ]
    sizes = {"cores": cores, "memory": memory, "disk": disk, "cpu_type": "shared", "architecture": architecture}
    return {"id": number, "name": name, "description": name.upper(), "locations": offers, **sizes}


def _image(number, name, description, architecture="x86", **more):
    kind = {"type": "system" if name else "snapshot", "status": "available", "disk_size": 5, "deprecation": None}
    return {"id": number, "name": name, "description": description, "architecture": architecture, **kind, **more}


SERVER_TYPES = [
    _server_type(23, "cpx21", 3, 4, 80, {**dict.fromkeys(EUROPE, WITHDRAWN), "ash": None}),
    _server_type(45, "cax11", 2, 4, 40, EUROPE, "arm"),
    _server_type(104, "cx22", 2, 4, 40, dict.fromkeys(EUROPE, ENDING)),
    _server_type(114, "cx23", 2, 4, 40, EUROPE),
    _server_type(115, "cx33", 4, 8, 80, EUROPE),
]
IMAGES = [
    _image(1, "ubuntu-24.04", "Ubuntu 24.04"),
    _image(2, "ubuntu-24.04", "Ubuntu 24.04", "arm"),
    _image(3, "debian-12", "Debian 12"),
    _image(4, "debian-13", "Debian 13"),
    _image(5, "ubuntu-20.04", "Ubuntu 20.04", deprecation=WITHDRAWN),
    _image(900, None, "golden", disk_size=80),
]
