"""The settings that come from the environment. Free of Django, so they can be read before it starts."""

import base64
import hashlib
import os
import re
import secrets
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

SOURCE_ROOT = Path(__file__).resolve().parent.parent
SYSTEM_CACHE = Path("/var/cache/moorage")
# A socket's path holds at most 107 bytes, and PostgreSQL's needs 23 below this folder.
MAX_SOCKET_FOLDER_LENGTH = 80
CONDA_FORGE, UPSTREAM = "conda-forge", "upstream"
TLS_PORT_OFFSET = 443
NO_REGISTRY = "none"
SYSTEM_ROOTS = "system"
EDGE_PORT = 3030
#: Each one's variable, and its file in keys/.
SIGNING_KEY = ("MOORAGE_SECRET_KEY", "secret-key")
ENCRYPTION_KEYS = ("MOORAGE_ENCRYPTION_KEYS", "encryption-keys")


class StartupError(Exception):
    """Moorage cannot start, for a reason that the operator can mend."""


@dataclass(frozen=True)
class Tls:
    #: None where the default would be out of range.
    port: int | None
    #: A port that the operator chose, or that people are sent to, must be free. Otherwise it may be taken.
    is_required: bool
    #: Empty if there is neither a port nor a given address.
    url: str
    url_is_given: bool
    certificate: Path | None
    key: Path | None


@dataclass(frozen=True)
class Edge:
    """The listener for FabEdge's members."""

    bind: str
    #: None where it is turned off.
    port: int | None
    #: A port that the operator chose must be free. The default may be taken.
    port_is_given: bool
    #: The hosts that members dial. The first is the one that pages show.
    names: tuple[str, ...]
    certificate_days: int

    def listen(self) -> socket.socket:
        if not self.port:
            raise StartupError("MOORAGE_EDGE_PORT is none, which turns FabEdge's host API off.")
        return listen(self.bind, self.port)


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str
    #: Empty for Amazon's own.
    endpoint: str
    region: str
    access_key: str
    secret_key: str = field(repr=False)


@dataclass(frozen=True)
class Environment:
    home: Path
    cache: Path
    bind: str
    port: int
    url: str
    external_database: str
    external_broker: str
    allowed_addresses: tuple[IPv4Network | IPv6Network, ...]
    local_network: IPv4Network
    #: One of the two named sources, or a mirror: its URL or its absolute path.
    releases: str
    tls: Tls
    edge: Edge
    #: An external registry's URL, NO_REGISTRY, or empty for the private one.
    registry_url: str
    registry_ca: Path | None
    #: The private registry's program, if it is installed.
    registry_program: str | None
    #: Where new snapshots go. None for the console's disk.
    backups: Bucket | None = None
    #: Those whose X-Forwarded-For is believed.
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    #: Where a proxy ends TLS, what verifies it: a file's path, or SYSTEM_ROOTS.
    kubeconfig_ca: str = ""
    #: Where this replica says that it is. By default, the machine's name.
    replica_address: str = ""
    location: str = ""
    log_format: str = "text"
    #: For how long events and audit entries are kept. None is for ever.
    event_days: int | None = None
    audit_days: int | None = None

    @classmethod
    def read(cls) -> "Environment":
        is_root = os.geteuid() == 0
        home = Path("/var/lib/moorage") if is_root else _user_folder("XDG_DATA_HOME", ".local/share")
        cache = SYSTEM_CACHE if is_root else _user_folder("XDG_CACHE_HOME", ".cache")
        bind, port = _text("MOORAGE_BIND", "127.0.0.1"), _port("MOORAGE_PORT") or 8000
        url, proxies = _public_url(f"http://{_reachable(bind)}:{port}"), _networks("MOORAGE_TRUSTED_PROXIES")
        tls = _tls(port, url)
        if not _is_loopback(bind):
            url, tls = _moved_to_tls(url, tls, is_proxied=bool(proxies and _text("MOORAGE_URL")))
        return cls(
            home=Path(_text("MOORAGE_HOME", str(home))).expanduser().resolve(),
            cache=Path(_text("MOORAGE_CACHE", str(cache))).expanduser().resolve(),
            bind=bind,
            port=port,
            url=url,
            external_database=_text("DATABASE_URL"),
            external_broker=_text("REDIS_URL"),
            allowed_addresses=_networks("MOORAGE_ALLOWED_ADDRESSES"),
            local_network=_local_network(),
            releases=_releases(),
            tls=tls,
            edge=_edge(bind, url),
            registry_url=_registry_url(),
            registry_ca=_file("MOORAGE_REGISTRY_CA"),
            registry_program=shutil.which("docker-registry"),
            backups=_backups(),
            trusted_proxies=proxies,
            kubeconfig_ca=_kubeconfig_ca(),
            replica_address=_text("MOORAGE_REPLICA_ADDRESS")[:253],
            location=_text("MOORAGE_LOCATION")[:253],
            log_format=_log_format(),
            event_days=_days("MOORAGE_EVENT_DAYS", "90"),
            audit_days=_days("MOORAGE_AUDIT_DAYS", "forever"),
        )

    @property
    def is_exposed(self) -> bool:
        """Whether other machines can reach its ports."""
        return not _is_loopback(self.bind)

    @property
    def own_url(self) -> str:
        """Where this machine reaches the web process, whatever stands in front of it."""
        return f"http://{_reachable(self.bind)}:{self.port}"

    @property
    def own_tls_url(self) -> str:
        return f"https://{_reachable(self.bind)}:{self.tls.port}" if self.tls.port else ""

    @property
    def run_folder(self) -> Path:
        """Holds sockets, locks and process ids."""
        folder = self.home / "run"
        if len(bytes(folder)) <= MAX_SOCKET_FOLDER_LENGTH:
            return folder
        return Path("/tmp") / f"moorage-{os.geteuid()}-{hashlib.sha256(bytes(folder)).hexdigest()[:16]}"

    @property
    def database_url(self) -> str:
        socket_folder = quote(str(self.run_folder / "postgres"), safe="")
        return self.external_database or f"postgresql://moorage@{socket_folder}:5432/moorage"

    @property
    def broker_url(self) -> str:
        return self.external_broker or f"unix://{quote(str(self.run_folder / 'valkey.sock'))}"

    @property
    def key_folder(self) -> Path:
        return private_folder(private_folder(self.home) / "keys")

    def key(self, variable: str, file_name: str, size: int = 32) -> str:
        """A key from the environment, or else the one made for this home on first use."""
        if given := _text(variable):
            return given
        path = self.key_folder / file_name
        if not path.exists():
            with _draft(path, new_key(size)) as draft, suppress(FileExistsError):  # another process was first
                path.hardlink_to(draft)
        return path.read_text().strip()

    def replace_key(self, file_name: str, text: str) -> None:
        with _draft(path := self.key_folder / file_name, text) as draft:
            draft.replace(path)
        os.sync()

    def encryption_keys(self) -> list[str]:
        """The first encrypts, and all of them decrypt."""
        keys = self.key(*ENCRYPTION_KEYS).replace(",", " ").split()
        if not (keys and all(re.fullmatch(r"[-\w+/]{43}=", key, re.ASCII) for key in keys)):
            variable, file_name = ENCRYPTION_KEYS
            place = variable if _text(variable) else self.key_folder / file_name
            raise StartupError(f"{place} must hold keys of 32 bytes in base64, with commas between them.")
        return keys


def new_key(size: int = 32) -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(size)).decode()


@contextmanager
def _draft(path: Path, text: str) -> Iterator[Path]:
    """A private file beside `path`, whole and on the disk."""
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "w") as file:
            print(text, file=file, flush=True)
            os.fsync(descriptor)
        yield Path(name)
    finally:
        Path(name).unlink(missing_ok=True)


def private_folder(path: Path) -> Path:
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise StartupError(f"Cannot make {path}: {error.strerror}. Check MOORAGE_HOME.") from error
    if path.lstat().st_uid != os.geteuid():
        raise StartupError(f"{path} belongs to another user. Run Moorage as that user, or set MOORAGE_HOME.")
    return path


def listen(bind: str, port: int) -> socket.socket:
    """The error's `strerror` is a sentence for the operator."""
    try:
        return socket.create_server((bind, port), family=socket.AF_INET6 if ":" in bind else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(error.errno, f"Cannot listen on {bind} port {port}: {cause}.") from None


def command_name() -> str:
    """How the person started Moorage, for messages that tell them what to type."""
    return os.environ.get("MOORAGE_COMMAND") or Path(sys.argv[0]).name


def _text(variable: str, default: str = "") -> str:
    return os.environ.get(variable, "").strip() or default


def _user_folder(variable: str, default: str) -> Path:
    return Path(_text(variable, f"~/{default}")) / "moorage"


def _reachable(bind: str) -> str:
    return _in_url({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bind, bind))


def _is_loopback(bind: str) -> bool:
    try:
        return ip_address(bind).is_loopback
    except ValueError:
        return bind.lower() == "localhost"


def _in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _file(variable: str) -> Path | None:
    return Path(text).expanduser().absolute() if (text := _text(variable)) else None


def _port(variable: str) -> int | None:
    if not (text := _text(variable)):
        return None
    if not (text.isdecimal() and 0 < int(text) < 65536):
        raise StartupError(f"{variable} must be a number from 1 to 65535, not '{text}'.")
    return int(text)


def _public_url(default: str) -> str:
    url = _text("MOORAGE_URL", default).rstrip("/")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.path:
        raise StartupError(f"MOORAGE_URL must look like https://moorage.example.org, with no path, not '{url}'.")
    return parts.geturl()


def _origin(variable: str, schemes: str, form: str) -> str:
    """Only a scheme, a host and a port, since they become part of the names of images."""
    text = _text(variable).rstrip("/").lower()
    if "@" in text:
        raise StartupError(f"{variable} is shown to users, so it cannot hold a user name or a password.")
    found = re.fullmatch(rf"(?:{schemes})://(?:[-a-z0-9.]+|\[[0-9a-f:]+\])(?::([0-9]{{1,5}}))?", text)
    if text and not (found and 0 < int(found[1] or 1) < 65536):
        raise StartupError(f"{variable} must {form}, with no path, not '{text.partition('?')[0]}'.")
    return text


def _tls(plain_port: int, plain_url: str) -> Tls:
    given_port, usual_port = _port("MOORAGE_TLS_PORT"), plain_port + TLS_PORT_OFFSET
    if given_port == plain_port:
        raise StartupError(f"MOORAGE_TLS_PORT and MOORAGE_PORT cannot both be {plain_port}.")
    port = given_port or (usual_port if usual_port < 65536 else None)
    given_url = _origin("MOORAGE_TLS_URL", "https", "look like https://moorage.example.org:8443")
    usual_url = f"https://{_in_url(str(urlsplit(plain_url).hostname))}:{port}" if port else ""
    certificate, key = _file("MOORAGE_TLS_CERT"), _file("MOORAGE_TLS_KEY")
    if bool(certificate) != bool(key):
        raise StartupError("Set both MOORAGE_TLS_CERT and MOORAGE_TLS_KEY, or neither.")
    return Tls(port, bool(given_port), given_url or usual_url, bool(given_url), certificate, key)


def _moved_to_tls(url: str, tls: Tls, *, is_proxied: bool) -> tuple[str, Tls]:
    """Beyond loopback, the plain port serves only a trusted proxy. With none, the console's address is its TLS one."""
    if is_proxied:
        return url, tls
    if url.startswith("http:"):
        if not tls.url:
            raise StartupError("MOORAGE_BIND is not loopback, so pages need TLS. Choose a port with MOORAGE_TLS_PORT.")
        url = tls.url
    is_own_port = (urlsplit(url).port or 443) == tls.port
    return url, replace(tls, is_required=tls.is_required or is_own_port)


def _edge(plain_bind: str, plain_url: str) -> Edge:
    is_off = _text("MOORAGE_EDGE_PORT").lower() == "none"
    given_port = None if is_off else _port("MOORAGE_EDGE_PORT")
    words = _text("MOORAGE_EDGE_NAMES").replace(",", " ").split()
    names = tuple(dict.fromkeys(map(_edge_name, words))) or (str(urlsplit(plain_url).hostname),)
    days = _text("MOORAGE_EDGE_CERTIFICATE_DAYS", "3650")
    if not (days.isdecimal() and 0 < int(days) <= 3650):
        raise StartupError(f"MOORAGE_EDGE_CERTIFICATE_DAYS must be a number from 1 to 3650, not '{days}'.")
    port = None if is_off else given_port or EDGE_PORT
    return Edge(_text("MOORAGE_EDGE_BIND", plain_bind), port, bool(given_port), names, int(days))


def _edge_name(text: str) -> str:
    name = text.lower().removesuffix(".")
    with suppress(ValueError):
        return str(ip_address(name.strip("[]")))
    if not re.fullmatch(r"[a-z0-9][-a-z0-9]*(\.[a-z0-9][-a-z0-9]*)*", name):
        raise StartupError(f"MOORAGE_EDGE_NAMES takes DNS names and addresses, with no scheme or port, not '{text}'.")
    return name


def _log_format() -> str:
    if (text := _text("MOORAGE_LOG_FORMAT", "text").lower()) not in ("text", "json"):
        raise StartupError(f"MOORAGE_LOG_FORMAT must be text or json, not '{text}'.")
    return text


def _days(variable: str, default: str) -> int | None:
    if (text := _text(variable, default).lower()) == "forever":
        return None
    if not (text.isdecimal() and 0 < int(text) <= 36500):
        raise StartupError(f"{variable} must be forever, or a number from 1 to 36500, not '{text}'.")
    return int(text)


def _kubeconfig_ca() -> str:
    variable = "MOORAGE_KUBECONFIG_CA"
    return SYSTEM_ROOTS if _text(variable).lower() == SYSTEM_ROOTS else str(_file(variable) or "")


def _registry_url() -> str:
    if _text("MOORAGE_REGISTRY_URL").lower() == NO_REGISTRY:
        return NO_REGISTRY
    return _origin("MOORAGE_REGISTRY_URL", "https?", f"be {NO_REGISTRY}, or look like https://registry.example.org")


def _releases() -> str:
    text = _text("MOORAGE_RELEASES", CONDA_FORGE)
    if text.lower() in (CONDA_FORGE, UPSTREAM):
        return text.lower()
    if re.match(r"\w+://[^/]*@", text):
        raise StartupError("MOORAGE_RELEASES is shown in logs, so it cannot hold a user name or a password.")
    url = re.fullmatch(r"(https?)(://(?:[-\w.]+|\[[0-9a-f:]+\])(?::(\d{1,5}))?(?:/[^\s?#]*)?)", text, re.I)
    if url and 0 < int(url[3] or 1) < 65536:
        return url[1].lower() + url[2].rstrip("/")
    # An absolute folder may be mounted later, or only where the worker runs. A bare word is more likely a slip.
    folder = Path(unquote(text[7:]) if text.lower().startswith("file:///") else text).expanduser()
    if folder.is_absolute() or folder.is_dir():
        return str(folder.resolve())
    raise StartupError(
        f"MOORAGE_RELEASES must be {CONDA_FORGE}, {UPSTREAM}, or a mirror's http(s) URL or folder, "
        f"not '{text.partition('?')[0]}'{' with a query' * ('?' in text)}."
    )


def _backups() -> Bucket | None:
    if (text := _text("MOORAGE_BACKUPS", "disk")).lower() == "disk":
        return None
    if not (found := re.fullmatch(r"s3://([a-z0-9][-a-z0-9.]+)((?:/[-\w]+[-\w.]*)*)/?", text, re.I)):
        raise StartupError("MOORAGE_BACKUPS must be disk, or look like s3://bucket/prefix.")
    access_key, secret_key = _text("MOORAGE_S3_ACCESS_KEY"), _text("MOORAGE_S3_SECRET_KEY")
    if not (access_key and secret_key):  # the SDK would otherwise look for the machine's own identity
        raise StartupError("With MOORAGE_BACKUPS on S3, set MOORAGE_S3_ACCESS_KEY and MOORAGE_S3_SECRET_KEY.")
    endpoint = _origin("MOORAGE_S3_ENDPOINT", "https?", "look like https://s3.example.org")
    region = _text("MOORAGE_S3_REGION", "us-east-1").lower()
    return Bucket(found[1].lower(), found[2].strip("/"), endpoint, region, access_key, secret_key)


def _networks(variable: str, default: str = "") -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        return tuple(ip_network(word) for word in _text(variable, default).replace(",", " ").split())
    except ValueError as error:
        raise StartupError(f"{variable}: {error}.") from error


def _local_network() -> IPv4Network:
    match _networks("MOORAGE_LOCAL_NETWORK", "10.213.0.0/16"):
        case [IPv4Network() as network] if 16 <= network.prefixlen <= 24:
            return network
    raise StartupError("MOORAGE_LOCAL_NETWORK must be one IPv4 range, from a /16 to a /24.")
