"""Where the current work was requested, for the audit trail."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from ipaddress import ip_address

PAGE, ADMIN, API, COMMAND, SSO = "page", "admin", "api", "command", "sso"


@dataclass
class Origin:
    channel: str
    address: str = ""
    #: The user to whom Moorage's own resulting writes are attributed.
    user_name: str = ""
    token_name: str = ""

    @property
    def valid_address(self) -> str | None:
        """The address, or None if it is not one. A proxy can report anything."""
        try:
            return str(ip_address(self.address.partition("%")[0]))
        except ValueError:
            return None


#: None in a worker or a watcher.
current: ContextVar[Origin | None] = ContextVar("origin", default=None)


@contextmanager
def coming_from(origin: Origin) -> Iterator[None]:
    reset_token = current.set(origin)
    try:
        yield
    finally:
        current.reset(reset_token)


def identify(user_name: str, token_name: str = "") -> None:
    if origin := current.get():
        origin.user_name, origin.token_name = user_name, token_name
