from .base import CredentialDriver

_built_in: dict[str, CredentialDriver] = {}


def register(driver: CredentialDriver) -> None:
    _built_in[driver.name] = driver


def named(name: str) -> CredentialDriver:
    return _built_in[name]
