"""Turns a plug-in's flags into the settings of its templates and credentials."""

from functools import lru_cache
from typing import Annotated, Any, Self

from django.utils.text import capfirst
from pydantic import BeforeValidator, Field, create_model, model_validator

from console.core.values.nested import SettingError, Settings, Trait
from console.core.values.problems import REQUIRED

from .flags import Setting

MAX_TEXT_LENGTH = 64 * 1024
MAX_ITEMS = 200
CAPITALS = {"api", "ca", "cidr", "cpu", "dns", "gb", "id", "ip", "iso", "json", "mb", "mtu", "os", "ram", "scsi"}
CAPITALS |= {"ssh", "ssl", "tls", "url", "uuid", "vlan", "vm", "vmid", "vpc"}


class Credential(Settings):
    @model_validator(mode="after")
    def _has_a_secret(self) -> Self:
        """Requires only one secret, since several may be alternatives, such as a password and a token."""
        secrets = list(self.declared(Trait.SECRET))
        if secrets and not self.split()[1]:
            raise SettingError(secrets[0], f"Give one of {', '.join(secrets)}." if secrets[1:] else REQUIRED)
        return self


@lru_cache(maxsize=128)
def config_schema(settings: tuple[Setting, ...]) -> type[Settings]:
    return create_model("PluginConfig", __base__=Settings, **_fields(settings))


@lru_cache(maxsize=128)
def credential_schema(settings: tuple[Setting, ...]) -> type[Settings] | None:
    supplied = tuple(setting for setting in settings if setting.in_credential)
    return create_model("PluginCredential", __base__=Credential, **_fields(supplied)) if supplied else None


def _fields(settings: tuple[Setting, ...]) -> dict[str, Any]:
    # A flag may be called anything, such as "copy" or "schema", so its key is only an alias.
    return {f"flag_{index}": _field(setting) for index, setting in enumerate(settings)}


def _field(setting: Setting) -> tuple[Any, Any]:
    flag = setting.flag
    kinds: dict[str, Any] = {
        "BoolFlag": bool,
        "IntFlag": Annotated[int, Field(ge=-(2**63), lt=2**63)],
        "StringFlag": Annotated[str, Field(max_length=MAX_TEXT_LENGTH), BeforeValidator(_as_unix_text)],
        "StringSliceFlag": Annotated[list[str], Field(max_length=MAX_ITEMS), BeforeValidator(_as_list)],
    }
    annotation = kinds[flag.kind]
    if setting.is_secret:
        annotation = Annotated[annotation, Trait.SECRET]
    if setting.is_file:
        annotation = Annotated[annotation, Trait.MULTILINE]
    default = list(flag.default) if isinstance(flag.default, tuple) else flag.default
    if flag.kind == "StringFlag" and (setting.is_secret or setting.is_file):
        default = ""  # the plug-in's own default is still sent
    title = " ".join(word.upper() if word.lower() in CAPITALS else word for word in flag.words)
    description = f"{flag.usage.rstrip('. ')}. Give the file's content, not a path." if setting.is_file else flag.usage
    return annotation, Field(default, alias=setting.key, title=capfirst(title), description=description.lstrip(". "))


def _as_unix_text(value: Any) -> Any:
    return value.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n") if isinstance(value, str) else value


def _as_list(value: Any) -> Any:
    """Splits text only at newlines, since an item may contain commas."""
    return [line for line in value.splitlines() if line.strip()] if isinstance(value, str) else value
