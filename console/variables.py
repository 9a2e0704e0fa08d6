"""The environment variables that configure Moorage, each with its default, its validation and its description."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote, urlsplit

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, WrapValidator
from pydantic_settings import BaseSettings, SettingsConfigDict

CONDA_FORGE = "conda-forge"
UPSTREAM = "upstream"
NO_REGISTRY = "none"
SYSTEM_ROOTS = "system"
S3_URL = re.compile(r"s3://([a-z0-9][-a-z0-9.]+)((?:/[-\w]+[-\w.]*)*)/?", re.IGNORECASE)


class StartupError(Exception):
    """Moorage cannot start, for a reason that the operator can fix. The message is printed without a traceback."""


def _variable(default: str | None, description: str, *, unset: str = "", **options: Any) -> Any:
    """Declare a variable. `unset` describes, for the reference, a default that is not a fixed value."""
    documented = f"`{default}`" if default else unset or "None"
    return Field(default, description=description, json_schema_extra={"documented_default": documented}, **options)


def _must_be(expected: str) -> WrapValidator:
    """Match keywords in any letter case, and replace pydantic's errors with one that says what is expected."""

    def validate(text: str, handler: Callable[[str], Any]) -> Any:
        try:
            return handler(text.lower())
        except ValidationError:
            raise ValueError(f"must be {expected}, not '{text}'") from None

    return WrapValidator(validate)


def _origin(schemes: str, expected: str, keyword: str = "") -> AfterValidator:
    """Accept only a scheme, a host and a port, since they become part of image names."""

    def validate(text: str) -> str:
        text = text.rstrip("/").lower()
        if "@" in text:
            raise ValueError("is shown to users, so it cannot hold a user name or a password")
        match = re.fullmatch(rf"(?:{schemes})://(?:[-a-z0-9.]+|\[[0-9a-f:]+\])(?::([0-9]{{1,5}}))?", text)
        if text not in ("", keyword) and not (match and 0 < int(match[1] or 1) < 65536):
            raise ValueError(f"must {expected}, with no path, not '{text.partition('?')[0]}'")
        return text

    return AfterValidator(validate)


def _public_url(text: str) -> str:
    parts = urlsplit(text.rstrip("/"))
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path:
        raise ValueError(f"must look like https://moorage.example.org, with no path, not '{text}'")
    return parts.geturl()


def _networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        return tuple(map(ip_network, text.replace(",", " ").split()))
    except ValueError as error:
        raise ValueError(f"must hold IP addresses or CIDR ranges: {error}") from None


def _local_network(text: str) -> IPv4Network:
    match _networks(text):
        case [IPv4Network() as network] if 16 <= network.prefixlen <= 24:
            return network
    raise ValueError("must be one IPv4 range, from a /16 to a /24")


def _hosts(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_host, text.replace(",", " ").split())))


def _host(text: str) -> str:
    name = text.lower().removesuffix(".")
    with suppress(ValueError):
        return str(ip_address(name.strip("[]")))
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*", name):
        raise ValueError(f"takes DNS names and addresses, with no scheme or port, not '{text}'")
    return name


def _file_or_system_roots(text: str) -> str:
    return SYSTEM_ROOTS if text.lower() == SYSTEM_ROOTS else str(Path(text).expanduser().absolute())


def parse_release_source(text: str) -> str:
    if text.lower() in (CONDA_FORGE, UPSTREAM):
        return text.lower()
    if re.match(r"\w+://[^/]*@", text):
        raise ValueError("is shown in logs, so it cannot hold a user name or a password")
    url = re.fullmatch(r"(https?)(://(?:[-\w.]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?(?:/[^\s?#]*)?)", text, re.I)
    if url and 0 < int(url[3] or 1) < 65536:
        return url[1].lower() + url[2].rstrip("/")
    # An absolute folder may be mounted later, or only where the worker runs. A bare word is more likely a typo.
    folder = Path(unquote(text[7:]) if text.lower().startswith("file:///") else text).expanduser()
    if folder.is_absolute() or folder.is_dir():
        return str(folder.resolve())
    address, has_query, _ = text.partition("?")  # a query may hold a secret
    given = f"'{address}' with a query" if has_query else f"'{address}'"
    raise ValueError(f"must be {CONDA_FORGE}, {UPSTREAM}, or a mirror's http(s) URL or folder, not {given}")


def _snapshot_storage(text: str) -> str:
    if text.lower() != "disk" and not S3_URL.fullmatch(text):
        raise ValueError("must be disk, or look like s3://bucket/prefix")
    return text


PortNumber = Annotated[int, Field(ge=1, le=65535)]
Port = Annotated[PortNumber, _must_be("a number from 1 to 65535")]
OptionalPort = Annotated[PortNumber | Literal["none"], _must_be("none, or a number from 1 to 65535")]
Days = Annotated[int, Field(ge=1, le=36500)]
Retention = Annotated[Days | Literal["forever"], _must_be("forever, or a number from 1 to 36500")]
LeaseSeconds = Annotated[int, Field(ge=5, le=600), _must_be("a number from 5 to 600")]
PollSeconds = Annotated[int, Field(ge=1, le=60), _must_be("a number from 1 to 60")]
CheckSeconds = Annotated[int, Field(ge=5, le=86400), _must_be("a number from 5 to 86400")]
BackupHours = Annotated[float, Field(ge=0, le=744), _must_be("a number from 0 to 744")]
BackupCount = Annotated[int, Field(ge=1, le=1000), _must_be("a number from 1 to 1000")]
StartSeconds = Annotated[int, Field(ge=30, le=3600), _must_be("a number from 30 to 3600")]
File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Networks = Annotated[tuple[IPv4Network | IPv6Network, ...], BeforeValidator(_networks)]


class Variables(BaseSettings):
    """The variables as the operator set them. The field `tls_port` is read from MOORAGE_TLS_PORT, and so on.

    Surrounding whitespace is ignored, an empty variable counts as unset, and unknown variables are ignored. Other code
    reads `console.environment.Environment`, which adds the defaults that depend on other variables.
    """

    model_config = SettingsConfigDict(
        alias_generator=lambda name: f"MOORAGE_{name.upper()}",
        case_sensitive=True,
        enable_decoding=False,  # lists are written with commas, not as JSON
    )

    home: Path | None = _variable(
        None,
        "The folder for the console's keys, private database and registry, logs, snapshots on disk, and local hosts.",
        unset="`~/.local/share/moorage`, or below `XDG_DATA_HOME`; for root, `/var/lib/moorage`",
    )
    cache: Path | None = _variable(
        None,
        "The folder for downloads, driver plug-ins and the image of local hosts. Several homes may share it.",
        unset="`~/.cache/moorage`, or below `XDG_CACHE_HOME`; for root, `/var/cache/moorage`",
    )
    bind: str = _variable("127.0.0.1", "The address that the console listens on, for both HTTP and TLS.")
    port: Port = _variable(
        "8000", "The plain HTTP port. Unless `MOORAGE_BIND` is loopback, it redirects all but trusted proxies to TLS."
    )
    url: Annotated[str, AfterValidator(_public_url)] | None = _variable(
        None,
        "The console's address as users see it, with no path. Links in notifications and the redirect URI for single "
        "sign-on start with it. Requests for other host names are refused, and `https` makes cookies secure.",
        unset="From `MOORAGE_BIND` and `MOORAGE_PORT`",
    )
    tls_port: Port | None = _variable(
        None,
        "The port that serves TLS. If you set it and it is taken, `up` stops. If the default is taken, `up` warns and "
        "starts without TLS, unless pages need it.",
        unset="`MOORAGE_PORT` + 443, so `8443`",
    )
    tls_url: Annotated[str, _origin("https", "look like https://moorage.example.org:8443")] = _variable(
        "",
        "The console's TLS address as users see it. Images in the private registry are named after it.",
        unset="The host of `MOORAGE_URL`, at the TLS port",
    )
    tls_cert: File | None = _variable(
        None,
        "A PEM file with the TLS certificate, followed by its chain. It is read at startup.",
        unset="Issued by the console's own CA",
    )
    tls_key: File | None = _variable(None, "A PEM file with the key of `MOORAGE_TLS_CERT`, without a passphrase.")
    kubeconfig_ca: Annotated[str, AfterValidator(_file_or_system_roots)] | None = _variable(
        None,
        "What kubeconfigs trust where a proxy ends TLS: a PEM file, or `system` for the client's own roots.",
        unset="What `/ca.crt` serves",
    )
    trusted_proxies: Networks = _variable(
        "", "The addresses or ranges, with commas, of the reverse proxies whose `X-Forwarded-For` is trusted."
    )
    edge_port: OptionalPort | None = _variable(
        None,
        "The port that FabEdge members connect to, or `none` to turn it off. If you set it and it is taken, `up` "
        "stops. If the default is taken, `up` warns, and uses it once it is free.",
        unset="`3030`",
    )
    edge_bind: str = _variable(
        "",
        "The address for `MOORAGE_EDGE_PORT`, so that members can connect while pages stay on loopback.",
        unset="`MOORAGE_BIND`",
    )
    edge_names: Annotated[tuple[str, ...], BeforeValidator(_hosts)] = _variable(
        "",
        "The DNS names and addresses, with commas, that FabEdge members connect to. Pages show the first.",
        unset="The host of `MOORAGE_URL`",
    )
    edge_certificate_days: Annotated[int, Field(ge=1, le=3650), _must_be("a number from 1 to 3650")] = _variable(
        "3650", "How long a mesh's certificates last. Moorage renews those of built clusters after two thirds of that."
    )
    registry_url: Annotated[
        str, _origin("https?", "be none, or look like https://registry.example.org", keyword=NO_REGISTRY)
    ] = _variable(
        "",
        "The URL of an external container registry, or `none` to turn the registry off.",
        unset="The private registry, if `docker-registry` is installed",
    )
    registry_ca: File | None = _variable(None, "A PEM file with the CAs behind an external registry's certificate.")
    database_url: str = _variable(
        "",
        "The URL of your own PostgreSQL. Its `options` can change each session's `lock_timeout` and "
        "`statement_timeout`.",
        unset="A private server",
        alias="DATABASE_URL",
    )
    redis_url: str = _variable("", "The URL of your own Valkey or Redis.", unset="A private server", alias="REDIS_URL")
    secret_key: str = _variable(
        "",
        "Signs sessions and pull secrets, and is the key of stored digests. Do not change it.",
        unset="Generated in `MOORAGE_HOME/keys/secret-key`",
        repr=False,
    )
    encryption_keys: str = _variable(
        "",
        "Fernet keys for stored secrets, with commas. The first encrypts, and all of them decrypt.",
        unset="Generated in `MOORAGE_HOME/keys/encryption-keys`",
        repr=False,
    )
    allowed_addresses: Networks = _variable(
        "",
        "Addresses or ranges, with commas, that tenants may connect to although they are on the console's own "
        "machine. Otherwise only a superuser can supply such an address.",
    )
    local_network: Annotated[IPv4Network, BeforeValidator(_local_network)] = _variable(
        "10.213.0.0/16", "The IPv4 range of local hosts, from a /16 to a /24. Each home takes one /24 of it."
    )
    releases: Annotated[str, AfterValidator(parse_release_source)] | None = _variable(
        None,
        "The source of the clusters that name no `releaseSource`: `upstream`, `conda-forge`, or a mirror's URL or "
        "folder. The URL cannot hold a password or a query.",
        unset="`conda-forge` for local hosts, and `upstream` for all others",
    )
    auto_check: Annotated[bool, _must_be("true or false")] = _variable(
        "true", "Whether the cluster check runs by itself after each build, upgrade and restore."
    )
    backups: Annotated[str, AfterValidator(_snapshot_storage)] = _variable(
        "disk",
        "Where new etcd snapshots and the console's own backups go: `disk` for `MOORAGE_HOME`, or `s3://bucket/prefix`.",
    )
    backup_hours: BackupHours = _variable(
        "24", "How often the console backs itself up, in hours up to 744. 0 turns it off."
    )
    backups_kept: BackupCount = _variable("7", "How many of the console's verified backups are kept, from 1 to 1000.")
    s3_access_key: str = _variable("", "Required for snapshots on S3. The machine's own identity is never used.")
    s3_secret_key: str = _variable("", "The secret of `MOORAGE_S3_ACCESS_KEY`. Required with it.", repr=False)
    s3_endpoint: Annotated[str, _origin("https?", "look like https://s3.example.org")] = _variable(
        "", "The URL of an S3-compatible service.", unset="Amazon S3"
    )
    s3_region: str = _variable("us-east-1", "The region of the bucket for snapshots.")
    event_days: Retention = _variable(
        "90",
        "How many days events and log lines are kept, or `forever`. Unless it is `forever`, only the newest million "
        "events are kept.",
    )
    audit_days: Retention = _variable("forever", "How many days audit entries are kept, or `forever`.")
    lease_seconds: LeaseSeconds = _variable(
        "10", "How long after a worker dies its work is taken over, from 5 to 600. Raise it if the database stalls."
    )
    probe_seconds: PollSeconds = _variable("10", "How often each cluster's health checks are read, from 1 to 60.")
    host_poll_seconds: PollSeconds = _variable(
        "15", "How often load balancers and IPsec gateways are checked over SSH, from 1 to 60."
    )
    host_check_seconds: CheckSeconds = _variable(
        "60", "How often each host is examined for drift and faults, from 5 to 86400. A large fleet stretches it."
    )
    start_seconds: StartSeconds = _variable(
        "180", "How long an API server, a node or cluster DNS may take to become ready. Raise it for very slow hosts."
    )
    replica_address: str = _variable("", "The `fqdn` that this replica is listed with.", unset="The machine's name")
    location: str = _variable("", "The `location` that this replica is listed with.")
    log_format: Annotated[Literal["text", "json"], _must_be("text or json")] = _variable(
        "text", "`text`, or `json` for one JSON object for each log record. Logs go to standard error."
    )
    verbose: str = _variable("", "Any value makes the console also log every event.", unset="Unset")

    @classmethod
    def read(cls) -> Self:
        """Raises StartupError, which names each invalid variable."""
        try:
            return cls()
        except ValidationError as invalid:
            lines = [f"{error['loc'][0]} {error['msg'].removeprefix('Value error, ')}." for error in invalid.errors()]
            raise StartupError("\n".join(lines)) from None

    @classmethod
    def reference(cls) -> list[tuple[str, str, str]]:
        """Return each variable's name, default and description. The last two are Markdown."""
        fields: Any = cls.model_fields.values()
        return [(field.alias, field.json_schema_extra["documented_default"], field.description) for field in fields]

    @pydantic.model_validator(mode="before")
    @classmethod
    def _strip(cls, given: dict[str, str]) -> dict[str, str]:
        stripped = {name: text.strip() for name, text in given.items() if text.strip()}
        if not S3_URL.fullmatch(stripped.get("MOORAGE_BACKUPS", "")):
            stripped.pop("MOORAGE_S3_ENDPOINT", None)  # it is unused, so it must not stop a start
        return stripped
