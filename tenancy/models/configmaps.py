"""A config map: keys and values that a tenant stores in the console."""

import base64
import re

from django.db import models

from console.core.models import Change, TenantResource

MAX_BYTES = 1024 * 1024
MAX_KEYS = 10_000


class ConfigMap(TenantResource):
    plural = "configmaps"
    spec_fields = ("data", "binary_data")

    data = models.JSONField(default=dict, blank=True)
    binary_data = models.JSONField(default=dict, blank=True, help_text="Values in base64.")

    class Meta(TenantResource.Meta):
        constraints = [models.UniqueConstraint(fields=["tenant", "name"], name="configmap_name")]

    def admit(self, change: Change) -> None:
        if len(self.data) + len(self.binary_data) > MAX_KEYS:
            return change.refuse("data", f"A config map holds at most {MAX_KEYS:,} keys.")
        for field in self.spec_fields:
            for key in getattr(self, field):
                if not re.fullmatch(r"[-\w.]{1,253}", key, re.A) or key == "." or key.startswith(".."):
                    rule = "Use up to 253 letters, digits and - _ . and do not start with two dots or use one alone."
                    change.refuse(f"{field}.{key[:253]}", f"'{key[:80]}' is not a valid key. {rule}")
        for key in sorted(self.data.keys() & self.binary_data.keys()):
            change.refuse(f"binary_data.{key}", f"The key '{key}' is in both the data and the binary data.")
        self.binary_data = {key: _normalize_base64(key, text, change) for key, text in self.binary_data.items()}
        if change.is_valid("binary_data") and (size := self.size) > MAX_BYTES:
            message = f"The values hold {size:,} bytes in all, and at most 1 MiB ({MAX_BYTES:,}) is allowed."
            change.refuse("data" if self.data else "binary_data", message)

    @property
    def sizes(self) -> dict[str, int]:
        return {key: len(text.encode()) for key, text in self.data.items()} | self.binary_sizes

    @property
    def binary_sizes(self) -> dict[str, int]:
        return {key: len(base64.b64decode(text)) for key, text in self.binary_data.items()}

    @property
    def size(self) -> int:
        return sum(self.sizes.values())


def _normalize_base64(key: str, text: str, change: Change) -> str:
    try:
        # The base64 command breaks its output into lines.
        return base64.b64encode(base64.b64decode("".join(text.split()), validate=True)).decode()
    except ValueError:
        change.refuse(f"binary_data.{key[:253]}", f"The value of '{key[:80]}' is not base64.")
        return text
