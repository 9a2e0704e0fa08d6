"""The schema of a Google credential, which is a service account's key file."""

import json
import re
from typing import Annotated, Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from console.core.values.nested import Settings, Trait
from nodes.drivers.cloud.settings import Endpoint

TOKEN_URI = "https://oauth2.googleapis.com/token"
#: Older key files have the second.
GOOGLE_TOKEN_URIS = (TOKEN_URI, "https://accounts.google.com/o/oauth2/token")
MIN_KEY_BITS = 2048


def _key_file(text: str) -> str:
    text = text.removeprefix("\ufeff")
    try:
        key = json.loads(text)
    except (ValueError, RecursionError):
        key = None
    if not isinstance(key, dict):
        raise ValueError("Give the whole content of the JSON key file.")
    # The other types tell their reader to open files, run programs or call a URL.
    if key.get("type") != "service_account":
        raise ValueError("Only a key of the type service_account is accepted.")
    if not re.fullmatch(r"[!-~]{1,200}@[!-~]{1,200}", str(key.get("client_email"))):
        raise ValueError("The key file has no client_email.")
    try:
        # RSA validation is slow, and this runs for every call. Signing validates the key anyway.
        private = load_pem_private_key(str(key.get("private_key")).encode(), None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        private = None
    if not isinstance(private, RSAPrivateKey) or private.key_size < MIN_KEY_BITS:
        raise ValueError("The key file's private_key is not an RSA key of Google's kind.")
    return text


class GoogleCredential(Settings):
    auth_encoded_json: Annotated[str, AfterValidator(_key_file), Trait.SECRET, Trait.MULTILINE] = Field(
        max_length=20_000,
        title="Service account key",
        description="The content of the JSON key file. The account needs the roles Kubernetes Engine Admin and "
        "Service Account User.",
    )
    endpoint: Endpoint = Field("", title="API endpoint", description="By default, https://container.googleapis.com.")
    token_endpoint: Endpoint = Field(
        "", validate_default=True, title="Token endpoint", description="By default, the key's token_uri."
    )

    @field_validator("token_endpoint", mode="before")
    @classmethod
    def _from_key(cls, given: Any, info: ValidationInfo) -> Any:
        """A token_uri that is not Google's is copied to this setting, which only a superuser may set."""
        in_key = json.loads(info.data.get("auth_encoded_json", "{}")).get("token_uri") or TOKEN_URI
        return given or ("" if in_key in GOOGLE_TOKEN_URIS else in_key)

    @property
    def key(self) -> dict[str, Any]:
        return json.loads(self.auth_encoded_json)

    @property
    def identity(self) -> str:
        return self.key["client_email"]
