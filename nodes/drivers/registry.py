"""The built-in node drivers, by name. Downloaded plug-ins are not here: their NodeDriver rows build them."""

from .base import CredentialDriver

_built_in: dict[str, CredentialDriver] = {}


def register(driver: CredentialDriver) -> None:
    """Adds a built-in driver. Call it from `connect` in nodes/wiring.py.

    Users choose a driver through its NodeDriver row, so also add a data migration that creates one with the same name
    and `builtin=True`, as nodes/migrations/0004_built_in_drivers.py does.
    """
    _built_in[driver.name] = driver


def named(name: str) -> CredentialDriver:
    return _built_in[name]


def built_in() -> list[CredentialDriver]:
    return [_built_in[name] for name in sorted(_built_in)]
