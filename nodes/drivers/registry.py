from typing import Any

from .base import Driver

_drivers: dict[str, Driver[Any]] = {}


def register(driver: Driver[Any]) -> None:
    _drivers[driver.name] = driver


def named(name: str) -> Driver[Any]:
    return _drivers[name]
