"""A cluster's root secrets, and the stages of their rotation. Every other certificate is issued from these."""

import base64
import secrets
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel, Field

from clusters.models import Cluster
from clusters.pki import certificates
from nodes.host_paths import Authority
from nodes.values.releases.origin import Origin

AUTHORITIES: tuple[Authority, ...] = ("kubernetes", "etcd", "front-proxy")
FIRST_ENCRYPTION_KEY = "key1"
#: A pod that is never restarted can reach the API through this many rotations.
MAX_CROSS_CERTIFICATES = 3


class Rotation(BaseModel, frozen=True):
    """The keys that are trusted, and sign nothing: the new ones until the switch, and then the old ones."""

    is_switched: bool = False
    authorities: dict[Authority, certificates.KeyPair] = Field(default_factory=dict)
    service_account_key: str = Field("", repr=False)
    encryption_key_name: str = ""


class ClusterKeys(BaseModel, frozen=True):
    authorities: dict[Authority, certificates.KeyPair]
    service_account_key: str = Field(repr=False)
    #: Encrypts Secrets in etcd, and snapshots.
    encryption_key: str = Field(repr=False)
    encryption_key_name: str = FIRST_ENCRYPTION_KEY
    #: These only decrypt. They are never dropped, since any older snapshot may be restored, by hand too.
    other_encryption_keys: dict[str, str] = Field(default_factory=dict, repr=False)
    #: The `resources` of the EncryptionConfiguration that a cluster had when it was taken over.
    inherited_encryption: list[dict[str, Any]] | None = Field(None, repr=False)
    #: The console's own client certificate. It never leaves the console.
    console: certificates.KeyPair
    #: Each Kubernetes authority as its predecessor signed it, newest first. Servers present these too, because a
    #: running pod never reads its CA file again. They give an old authority no trust.
    cross_certificates: tuple[str, ...] = ()
    rotation: Rotation | None = None
    has_been_rotated: bool = False
    #: Not a secret, but fixed at the same moment as the keys. An old record without it is from conda-forge.
    origin: Origin = Origin()

    @classmethod
    def of(cls, cluster: Cluster) -> "ClusterKeys":
        return cls.model_validate_json(cluster.provider_secrets)

    @classmethod
    def generate(cls, origin: Origin | None = None, etcd: certificates.KeyPair | None = None) -> "ClusterKeys":
        authorities = {name: certificates.new_authority(f"{name}-ca") for name in AUTHORITIES}
        authorities["etcd"] = etcd or authorities["etcd"]
        return cls(
            authorities=authorities,
            service_account_key=certificates.new_key(),
            encryption_key=_new_encryption_key(),
            console=console_certificate(authorities["kubernetes"]),
            origin=origin or Origin(),
        )

    @property
    def encryption_keys(self) -> dict[str, str]:
        """By name. The first one encrypts."""
        return {self.encryption_key_name: self.encryption_key, **dict(sorted(self.other_encryption_keys.items()))}

    @property
    def service_account_keys(self) -> list[str]:
        """Those whose tokens are accepted. The first one signs."""
        other = self.rotation.service_account_key if self.rotation else ""
        return [self.service_account_key, other] if other else [self.service_account_key]

    def trusted(self, name: Authority) -> str:
        """Return the certificates that are trusted as this authority. The first one signs."""
        other = self.rotation.authorities.get(name) if self.rotation else None
        return self.authorities[name].certificate + (other.certificate if other else "")

    def issue(self, name: Authority, request: certificates.Request) -> certificates.KeyPair:
        pair = certificates.issue(self.authorities[name], request)
        chain = self.cross_certificates if name == "kubernetes" and request.names else ()
        return pair.model_copy(update={"certificate": pair.certificate + "".join(chain)})

    def only_for_decrypting(self) -> "ClusterKeys":
        """Return keys that read the cluster's stored objects, and that the cluster itself does not trust."""
        kept = {name: getattr(self, name) for name in type(self).model_fields if "encryption" in name}
        return self.generate().model_copy(update=kept)

    def with_new_keys(
        self, authorities: Collection[Authority], *, service_account: bool, encryption: bool
    ) -> "ClusterKeys":
        """The first stage of a rotation. Like the others, it changes nothing if it has been done."""
        if self.rotation:
            return self
        # A name of its own, or a client could take one authority's certificates for the other's.
        stamp = f"{datetime.now(UTC):%Y%m%d%H%M%S}"
        added = {f"key{len(self.encryption_keys) + 1}": _new_encryption_key()} if encryption else {}
        rotation = Rotation(
            authorities={name: certificates.new_authority(f"{name}-ca-{stamp}") for name in authorities},
            service_account_key=certificates.new_key() if service_account else "",
            encryption_key_name=next(iter(added), ""),
        )
        others = self.other_encryption_keys | added
        return self.model_copy(update={"rotation": rotation, "other_encryption_keys": others})

    def switched(self) -> "ClusterKeys":
        new = self.rotation
        if not new or new.is_switched:
            return self
        old = Rotation(
            is_switched=True,
            authorities={name: self.authorities[name] for name in new.authorities},
            service_account_key=self.service_account_key if new.service_account_key else "",
            encryption_key_name=self.encryption_key_name if new.encryption_key_name else "",
        )
        others, name = self.encryption_keys, new.encryption_key_name or self.encryption_key_name
        changes: dict[str, object] = {
            "authorities": self.authorities | new.authorities,
            "service_account_key": new.service_account_key or self.service_account_key,
            "encryption_key": others.pop(name),
            "encryption_key_name": name,
            "other_encryption_keys": others,
            "rotation": old,
            "has_been_rotated": True,
        }
        if authority := new.authorities.get("kubernetes"):
            cross = certificates.cross_sign(authority, self.authorities["kubernetes"])
            changes["cross_certificates"] = (cross, *self.cross_certificates)[:MAX_CROSS_CERTIFICATES]
            changes["console"] = console_certificate(authority)
        return self.model_copy(update=changes)

    def without_old_keys(self) -> "ClusterKeys":
        return self.model_copy(update={"rotation": None}) if self.rotation and self.rotation.is_switched else self


def console_certificate(authority: certificates.KeyPair) -> certificates.KeyPair:
    return certificates.issue(authority, certificates.Request("moorage-console", "system:masters"))


def _new_encryption_key() -> str:
    return base64.b64encode(secrets.token_bytes(32)).decode()
