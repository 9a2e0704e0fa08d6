"""Works out which of a plug-in's flags are secrets, files or credentials, since the protocol does not say."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from .gob import Boxed

MAX_FLAGS = 500
ZERO_VALUES: dict[str, Any] = {"StringFlag": "", "IntFlag": 0, "BoolFlag": False, "StringSliceFlag": ()}
PUBLIC = "publicCredentialFields"
PRIVATE = "privateCredentialFields"
PASSWORDS = "passwordFields"
FILES = "fileFields"
PLAIN = "plainFields"
#: Rancher's hints for these drivers. A NodeDriver annotation of the same name replaces a hint.
KNOWN_HINTS = {
    "amazonec2": {PUBLIC: "accessKey", PRIVATE: "secretKey", FILES: "userdata"},
    "azure": {PUBLIC: "clientId,subscriptionId", PRIVATE: "clientSecret", FILES: "customData"},
    "digitalocean": {PRIVATE: "accessToken", FILES: "userdata"},
    "exoscale": {FILES: "sshKey,userdata"},
    "generic": {FILES: "sshKey"},
    "google": {PRIVATE: "authEncodedJson", FILES: "authEncodedJson,userdata"},
    "linode": {PRIVATE: "token"},
    "openstack": {PRIVATE: "password", FILES: "cacert"},
    "vmwarevsphere": {PUBLIC: "username,vcenter,vcenterPort", PRIVATE: "password"},
}
SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase)?|pwd|secret|token|credentials?|kubeconfig|(api|auth|private|secret|ssh|account|sa|consumer)"
    r"-?(access-?)?key|^key)(-?(file|path|contents?|data|json|value|hash|base64))*$"
)
FILE_NAME = re.compile(r"(?<!image)(?<!iso)(?<!disk)-file$|(key|cert|config|file)-?path$|keyfile$")
FILE_USAGE = re.compile(
    r"\b(file|key|cert|certificate|script|kubeconfig) ?path\b|\bpath (to|of) .{0,60}\b(file|key|cert|script)"
    r"|^(a |the )?file (containing|with)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Flag:
    name: str
    kind: str
    usage: str
    default: Any

    @classmethod
    def decoded(cls, boxed: Boxed) -> Self:
        """Parses an item of GetCreateFlags' reply. Forks differ in the Go package's path, but not in type names."""
        kind, fields = boxed.name.rpartition(".")[2], boxed.value
        if not re.fullmatch(r"[A-Za-z0-9][-\w.]{0,200}", fields["Name"], re.ASCII):
            raise ValueError
        zero = ZERO_VALUES[kind]
        value = fields.get("Value", zero)
        if kind == "StringSliceFlag":
            default: Any = tuple(map(_without_nul, value))
        else:
            default = _without_nul(value) if kind == "StringFlag" else type(zero)(value)
        return cls(fields["Name"], kind, _without_nul(fields.get("Usage", ""))[:1000], default)

    @classmethod
    def stored(cls, fields: dict[str, Any]) -> Self:
        default = fields["default"]
        return cls(**{**fields, "default": tuple(default) if isinstance(default, list) else default})

    @property
    def words(self) -> list[str]:
        """The words of the flag's name, without the first, which is the driver's name."""
        words = re.findall(r"[A-Za-z0-9]+", self.name)
        return words[1:] or words


@dataclass(frozen=True)
class Setting:
    key: str
    flag: Flag
    is_secret: bool
    is_file: bool
    #: Whether a credential can supply it.
    in_credential: bool


def hints(driver_name: str, annotations: Mapping[str, str]) -> dict[str, set[str]]:
    given = KNOWN_HINTS.get(driver_name, {}) | dict(annotations)
    names = (PUBLIC, PRIVATE, PASSWORDS, FILES, PLAIN)
    return {name: set(given.get(name, "").replace(",", " ").split()) for name in names}


def settings_of(flags: list[Flag], hinted: dict[str, set[str]]) -> tuple[Setting, ...]:
    settings: dict[str, Setting] = {}
    for flag in {flag.name: flag for flag in flags}.values():
        first, *rest = flag.words
        key = first.lower() + "".join(word[0].upper() + word[1:] for word in rest)
        while key.lower() in settings:  # two flags that differ in their first word alone
            key += "2"
        declared = {hint for hint, keys in hinted.items() if key.lower() in map(str.lower, keys)}
        name, is_text = "-".join(flag.words).lower(), flag.kind == "StringFlag"
        may_guess = is_text and PLAIN not in declared
        looks_secret = may_guess and PUBLIC not in declared and is_secret_name(name)
        looks_like_file = may_guess and bool(FILE_NAME.search(f"-{name}") or FILE_USAGE.search(flag.usage))
        settings[key.lower()] = Setting(
            key,
            flag,
            is_secret=looks_secret or bool(declared & {PRIVATE, PASSWORDS}),
            is_file=looks_like_file or (may_guess and FILES in declared),
            in_credential=bool(declared & {PUBLIC, PRIVATE}),
        )
    return tuple(settings.values())


def is_secret_name(name: str) -> bool:
    return bool(SECRET_NAME.search(name.lower())) and not re.search("public|bypass", name.lower())


def _without_nul(text: str) -> str:
    return text.replace("\x00", "")
