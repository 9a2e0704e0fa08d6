"""Which console a command talks to, and as whom: a stored context, or the environment."""

import os
import sys
from dataclasses import asdict, dataclass, field, replace
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import urlsplit

from .errors import Misuse
from .storage import config_path, damaged, read_json, variable, write_json

PEM_MARK = "-----BEGIN CERTIFICATE-----"


@dataclass(frozen=True)
class Login:
    server: str
    token: str = field(repr=False)
    #: The PEM certificates that verify the console. Empty for the system's roots.
    ca: str = field(default="", repr=False)
    tenant: str = ""
    user: str = ""


@dataclass
class Contexts:
    logins: dict[str, Login]
    current: str

    @classmethod
    def read(cls) -> "Contexts":
        data = read_json(config_path())
        try:
            logins = {name: Login(**fields) for name, fields in data.get("contexts", {}).items()}
            is_valid = all(isinstance(value, str) for login in logins.values() for value in asdict(login).values())
        except (TypeError, AttributeError):
            is_valid = False
        if not is_valid:
            raise damaged(config_path(), "A context has the texts server and token, and may have ca, tenant and user.")
        return cls(logins, str(data.get("current", "")))

    def save(self) -> None:
        logins = {name: asdict(login) for name, login in self.logins.items()}
        write_json(config_path(), {"current": self.current, "contexts": logins})

    def get(self, name: str) -> Login:
        if name not in self.logins:
            known = f"Choose from {', '.join(self.logins)}." if self.logins else "There are none yet."
            raise Misuse(f"There is no context named '{name}'. {known}")
        return self.logins[name]


def program() -> str:
    """How the person started Moorage, for messages that tell them what to type."""
    return os.environ.get("MOORAGE_COMMAND") or Path(sys.argv[0]).name


def is_configured() -> bool:
    """Half of a login counts too: a pipeline that lacks one variable must fail, and not write to a local database."""
    if any(map(variable, ("MOORAGE_SERVER", "MOORAGE_TOKEN", "MOORAGE_CONTEXT"))):
        return True
    # A service that runs under another's HOME may be unable to look there, and has no login.
    return os.path.exists(config_path()) and bool(Contexts.read().logins)  # noqa: PTH110


def choose(context: str | None) -> tuple[str, Login]:
    """Returns the context's name, or "" for the environment. A token only ever goes to the server that it came with."""
    if context is None and (variable("MOORAGE_SERVER") or variable("MOORAGE_TOKEN")):
        return "", _from_environment()
    contexts = Contexts.read()
    name = context if context is not None else variable("MOORAGE_CONTEXT") or contexts.current
    if context is None and not name:
        if contexts.logins:
            raise Misuse(f"No context is current. Choose one with `{program()} context use NAME`.")
        raise Misuse(
            f"You are not logged in. Run `{program()} login URL`, or set MOORAGE_SERVER and MOORAGE_TOKEN. On the "
            f"console's own machine: {program()} token admin | {program()} login http://127.0.0.1:8000"
        )
    login = contexts.get(name)
    return name, replace(login, server=parse_server(login.server))


def _from_environment() -> Login:
    for name, other in (("MOORAGE_SERVER", "MOORAGE_TOKEN"), ("MOORAGE_TOKEN", "MOORAGE_SERVER")):
        if not variable(name):
            raise Misuse(f"{other} is set, and {name} is not. Set both, or neither.")
    if variable("MOORAGE_CONTEXT"):
        raise Misuse("Both MOORAGE_SERVER and MOORAGE_CONTEXT are set. Unset one.")
    ca = read_authority(variable("MOORAGE_CA")) if variable("MOORAGE_CA") else ""
    return Login(parse_server(variable("MOORAGE_SERVER")), variable("MOORAGE_TOKEN"), ca)


def read_authority(given: str) -> str:
    """Takes PEM text or a file's path, and returns only the certificates."""
    try:
        text = given if PEM_MARK in given else Path(given).expanduser().read_text("utf-8-sig", errors="replace")
    except (OSError, RuntimeError) as error:
        raise Misuse(f"Cannot read {given}: {getattr(error, 'strerror', error)}.") from None
    if not (found := certificates_in(text)):
        raise Misuse(f"{given[:80]} holds no PEM certificate.")
    return "".join(found)


def certificates_in(text: str) -> list[str]:
    end = "-----END CERTIFICATE-----"
    bodies = ("\n".join(part.partition(end)[0].split()) for part in text.split(PEM_MARK)[1:] if end in part)
    return [f"{PEM_MARK}\n{body}\n{end}\n" for body in bodies]


def parse_server(text: str) -> str:
    """Returns scheme://host[:port]. Refuses plain HTTP beyond this machine, since a token would follow."""
    try:
        url = urlsplit(text.strip() if "://" in text else f"https://{text.strip()}")
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0 and "@" not in url.netloc
    except ValueError:
        is_valid = False
    if not is_valid or url.path.rstrip("/") not in ("", "/api/v1") or url.query or " " in url.netloc:
        raise Misuse("Give the console's address with no path or user, such as https://moorage.example.org:8443.")
    server = f"{url.scheme}://{url.netloc.lower()}"
    if url.scheme == "http" and not is_loopback(server):
        raise Misuse(f"{server} would get your token unencrypted. Use the console's https:// address.")
    return server


def is_loopback(server: str) -> bool:
    host = urlsplit(server).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
