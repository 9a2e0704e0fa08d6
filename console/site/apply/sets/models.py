from django.db import models

from console.core.models import Tenant


class SetMember(models.Model):
    """Records that an object belongs to a named set. It is no label, since whoever edits an object can write those."""

    #: The object's UID, so that a later object of the same name inherits nothing.
    uid = models.UUIDField(primary_key=True)
    plural = models.CharField(max_length=64)
    #: The tenant in which the set was applied. A superuser's set can also hold objects of other tenants, or of none.
    tenant = models.ForeignKey(Tenant, on_delete=models.CASCADE, related_name="+")
    set_name = models.CharField(max_length=63)

    class Meta:
        indexes = [models.Index(fields=["tenant", "set_name"], name="members_of_set")]

    def __str__(self) -> str:
        return f"{self.plural}/{self.uid} in {self.set_name}"
