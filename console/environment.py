"""The console's configuration, derived from `console.variables`. It imports no Django, which starts later."""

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
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_address
from pathlib import Path
from urllib.parse import quote, urlsplit

from console.variables import S3_URL, Variables
from console.variables import StartupError as StartupError

SOURCE_ROOT = Path(__file__).resolve().parent.parent
SYSTEM_CACHE = Path("/var/cache/moorage")
# A socket's path holds at most 107 bytes, and PostgreSQL's needs 23 below this folder.
MAX_SOCKET_FOLDER_LENGTH = 80
TLS_PORT_OFFSET = 443
EDGE_PORT = 3030


@dataclass(frozen=True)
class Key:
    """A key that comes from a variable, or else from a file in the home's keys/ that is generated on first use."""

    #: Its field in `Variables`.
    setting: str
    file_name: str
    size: int

    @property
    def variable(self) -> str:
        return str(Variables.model_fields[self.setting].alias)

    @property
    def given(self) -> str:
        return str(getattr(Variables.read(), self.setting))


SIGNING_KEY = Key("secret_key", "secret-key", size=48)
ENCRYPTION_KEYS = Key("encryption_keys", "encryption-keys", size=32)


@dataclass(frozen=True)
class Tls:
    #: None where the default would be out of range.
    port: int | None
    #: Whether the port must be free at startup: the operator chose it, or pages are served on it.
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
    #: A port that the operator chose must be free at startup. The default one may be taken.
    port_is_given: bool
    #: The hosts that members connect to. Pages show the first.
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
    """The settings with all defaults resolved. Once Django has started, this is `settings.MOORAGE`."""

    home: Path
    cache: Path
    bind: str
    port: int
    url: str
    external_database: str
    external_broker: str
    allowed_addresses: tuple[IPv4Network | IPv6Network, ...]
    local_network: IPv4Network
    #: CONDA_FORGE, UPSTREAM, or a mirror's URL or absolute path. Empty if each cluster's hosts decide.
    releases: str
    auto_check: bool
    tls: Tls
    edge: Edge
    #: An external registry's URL, NO_REGISTRY, or empty for the private one.
    registry_url: str
    registry_ca: Path | None
    #: The private registry's program, if it is installed.
    registry_program: str | None
    lease_seconds: float
    probe_seconds: float
    host_poll_seconds: float
    host_check_seconds: float
    start_seconds: float
    #: Where new snapshots go. None for the console's disk.
    backups: Bucket | None = None
    #: Zero if the console does not back itself up.
    backup_interval: timedelta = timedelta()
    backups_kept: int = 7
    #: The proxies whose X-Forwarded-For is trusted.
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    #: What kubeconfigs trust where a proxy ends TLS: a file's path, or SYSTEM_ROOTS.
    kubeconfig_ca: str = ""
    replica_address: str = ""
    location: str = ""
    log_format: str = "text"
    is_verbose: bool = False
    #: None means for ever.
    event_days: int | None = None
    audit_days: int | None = None

    @classmethod
    def read(cls) -> "Environment":
        """Raises StartupError if a variable is invalid, or contradicts another."""
        given = Variables.read()
        if os.geteuid() == 0:
            home, cache = Path("/var/lib/moorage"), SYSTEM_CACHE
        else:
            home, cache = _xdg_folder("XDG_DATA_HOME", "~/.local/share"), _xdg_folder("XDG_CACHE_HOME", "~/.cache")
        url = given.url or f"http://{_connectable_host(given.bind)}:{given.port}"
        tls = _tls(given, url)
        is_behind_proxy = given.trusted_proxies and given.url
        if not (_is_loopback(given.bind) or is_behind_proxy):
            url, tls = _serve_pages_over_tls(url, tls)
        return cls(
            home=(given.home or home).expanduser().resolve(),
            cache=(given.cache or cache).expanduser().resolve(),
            bind=given.bind,
            port=given.port,
            url=url,
            external_database=given.database_url,
            external_broker=given.redis_url,
            allowed_addresses=given.allowed_addresses,
            local_network=given.local_network,
            releases=given.releases or "",
            auto_check=given.auto_check,
            tls=tls,
            edge=_edge(given, url),
            registry_url=given.registry_url,
            registry_ca=given.registry_ca,
            registry_program=shutil.which("docker-registry"),
            lease_seconds=given.lease_seconds,
            probe_seconds=given.probe_seconds,
            host_poll_seconds=given.host_poll_seconds,
            host_check_seconds=given.host_check_seconds,
            start_seconds=given.start_seconds,
            backups=_bucket(given),
            backup_interval=timedelta(hours=given.backup_hours),
            backups_kept=given.backups_kept,
            trusted_proxies=given.trusted_proxies,
            kubeconfig_ca=given.kubeconfig_ca or "",
            replica_address=given.replica_address[:253],
            location=given.location[:253],
            log_format=given.log_format,
            is_verbose=bool(given.verbose),
            event_days=None if given.event_days == "forever" else given.event_days,
            audit_days=None if given.audit_days == "forever" else given.audit_days,
        )

    @property
    def is_exposed(self) -> bool:
        """Whether other machines can reach its ports."""
        return not _is_loopback(self.bind)

    @property
    def own_url(self) -> str:
        """The URL at which this machine reaches the web process directly, without any proxy."""
        return f"http://{_connectable_host(self.bind)}:{self.port}"

    @property
    def own_tls_url(self) -> str:
        return f"https://{_connectable_host(self.bind)}:{self.tls.port}" if self.tls.port else ""

    @property
    def run_folder(self) -> Path:
        """The folder for sockets, locks and pid files."""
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

    def key(self, key: Key) -> str:
        if given := key.given:
            return given
        path = self.key_folder / key.file_name
        if not path.exists():
            # A link fails if another process has created the file meanwhile, and that key then counts.
            with _temporary_file(path, new_key(key.size)) as temporary, suppress(FileExistsError):
                path.hardlink_to(temporary)
        return path.read_text().strip()

    def replace_key(self, file_name: str, text: str) -> None:
        path = self.key_folder / file_name
        with _temporary_file(path, text) as temporary:
            temporary.replace(path)
        os.sync()

    def encryption_keys(self) -> list[str]:
        """The first encrypts, and all of them decrypt."""
        keys = self.key(ENCRYPTION_KEYS).replace(",", " ").split()
        if not (keys and all(re.fullmatch(r"[-\w+/]{43}=", key, re.ASCII) for key in keys)):
            place = ENCRYPTION_KEYS.variable if ENCRYPTION_KEYS.given else self.key_folder / ENCRYPTION_KEYS.file_name
            raise StartupError(f"{place} must hold keys of 32 bytes in base64, with commas between them.")
        return keys


def new_key(size: int = 32) -> str:
    return base64.urlsafe_b64encode(secrets.token_bytes(size)).decode()


@contextmanager
def _temporary_file(path: Path, text: str) -> Iterator[Path]:
    """Write a private file beside `path`, and sync it to disk."""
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


def listen(bind: str, port: int, *, reuse_port: bool = False) -> socket.socket:
    """Open a listening socket. On failure, the OSError's `strerror` is a whole sentence for the operator."""
    family = socket.AF_INET6 if ":" in bind else socket.AF_INET
    try:
        listening = socket.create_server((bind, port), family=family, reuse_port=reuse_port)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise OSError(error.errno, f"Cannot listen on {bind} port {port}: {cause}.") from None
    # Connections inherit this, and asyncio sets it only on its own sockets. Without it, a short answer waits 40 ms.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def command_name() -> str:
    """How the person started Moorage, for messages that tell them what to type."""
    return os.environ.get("MOORAGE_COMMAND") or Path(sys.argv[0]).name


def _xdg_folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable, "").strip() or default) / "moorage"


def _connectable_host(bind: str) -> str:
    return _bracketed({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bind, bind))


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _is_loopback(bind: str) -> bool:
    try:
        return ip_address(bind).is_loopback
    except ValueError:
        return bind.lower() == "localhost"


def _tls(given: Variables, url: str) -> Tls:
    if given.tls_port == given.port:
        raise StartupError(f"MOORAGE_TLS_PORT and MOORAGE_PORT cannot both be {given.port}.")
    if bool(given.tls_cert) != bool(given.tls_key):
        raise StartupError("Set both MOORAGE_TLS_CERT and MOORAGE_TLS_KEY, or neither.")
    default_port = given.port + TLS_PORT_OFFSET
    port = given.tls_port or (default_port if default_port < 65536 else None)
    default_url = f"https://{_bracketed(str(urlsplit(url).hostname))}:{port}" if port else ""
    tls_url = given.tls_url or default_url
    return Tls(port, bool(given.tls_port), tls_url, bool(given.tls_url), given.tls_cert, given.tls_key)


def _serve_pages_over_tls(url: str, tls: Tls) -> tuple[str, Tls]:
    """Beyond loopback, the plain port serves only a trusted proxy. With none, the console's URL is its TLS URL."""
    if url.startswith("http:"):
        if not tls.url:
            raise StartupError("MOORAGE_BIND is not loopback, so pages need TLS. Choose a port with MOORAGE_TLS_PORT.")
        url = tls.url
    is_own_port = (urlsplit(url).port or 443) == tls.port
    return url, replace(tls, is_required=tls.is_required or is_own_port)


def _edge(given: Variables, url: str) -> Edge:
    return Edge(
        bind=given.edge_bind or given.bind,
        port=None if given.edge_port == "none" else given.edge_port or EDGE_PORT,
        port_is_given=isinstance(given.edge_port, int),
        names=given.edge_names or (str(urlsplit(url).hostname),),
        certificate_days=given.edge_certificate_days,
    )


def _bucket(given: Variables) -> Bucket | None:
    match = S3_URL.fullmatch(given.backups)
    if not match:
        return None
    if not (given.s3_access_key and given.s3_secret_key):  # the SDK would otherwise use the machine's own identity
        raise StartupError("With MOORAGE_BACKUPS on S3, set MOORAGE_S3_ACCESS_KEY and MOORAGE_S3_SECRET_KEY.")
    name, prefix = match[1].lower(), match[2].strip("/")
    return Bucket(name, prefix, given.s3_endpoint, given.s3_region.lower(), given.s3_access_key, given.s3_secret_key)
