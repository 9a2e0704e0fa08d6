"""Each tenant's mesh certificate authority, and a record of every certificate that it has signed."""

from typing import Self

from django.db import models
from django.db.models.functions import Now
from django.utils import timezone

from clusters.pki.certificates import KeyPair
from console.core.models import Tenant
from console.core.values.secrets import SecretField

from .clusters import EdgeCluster


class Authority(models.Model):
    tenant = models.OneToOneField(Tenant, primary_key=True, on_delete=models.CASCADE, related_name="+")
    certificate = models.TextField()
    key = SecretField()
    #: The last revocation list, and how many certificates had been revoked by then.
    revocation_list = models.TextField(default="")
    revoked_count = models.PositiveIntegerField(default=0)

    def __str__(self) -> str:
        return f"The mesh authority of {self.tenant}"

    @property
    def pair(self) -> KeyPair:
        return KeyPair(certificate=self.certificate, key=self.key)


class CertificateQuerySet(models.QuerySet["Certificate"]):
    def valid(self) -> Self:
        return self.filter(revoked_at=None, expires_at__gt=Now())


class Certificate(models.Model):
    """A signed certificate. The row outlives its edge cluster, so that it stays on the revocation list."""

    authority = models.ForeignKey(Authority, on_delete=models.CASCADE, related_name="certificates")
    edge_cluster = models.ForeignKey(EdgeCluster, null=True, on_delete=models.SET_NULL, related_name="certificates")
    name = models.CharField(max_length=253)
    #: In hexadecimal.
    serial = models.CharField(max_length=40)
    #: SHA-256 of the whole certificate, which identifies a caller of the host API.
    fingerprint = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField("issued", default=timezone.now)
    expires_at = models.DateTimeField("expires")
    revoked_at = models.DateTimeField("revoked", null=True)

    objects = CertificateQuerySet.as_manager()

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"{self.name} ({self.serial[:8]})"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "Revoked"
        return "Valid" if self.expires_at > timezone.now() else "Expired"
