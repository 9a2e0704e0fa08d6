"""The Cluster columns of the remote providers: GKE, AKS and Cluster API."""

from typing import ClassVar

from django.db import models

from console.core.values.secrets import SecretField


class Hosted(models.Model):
    HOSTED_FIELDS: ClassVar[tuple[str, ...]] = ("gke_config", "aks_config", "cluster_api_config", "hosted_secrets")

    gke_config = models.JSONField("GKE settings", null=True, blank=True)
    aks_config = models.JSONField("AKS settings", null=True, blank=True)
    cluster_api_config = models.JSONField("Cluster API settings", null=True, blank=True)
    hosted_secrets = SecretField("secret settings")

    # The settings name these two. The foreign keys keep them from being deleted while in use.
    credential = models.ForeignKey(
        "nodes.CloudCredential", null=True, on_delete=models.PROTECT, related_name="clusters", editable=False
    )
    management_cluster = models.ForeignKey(
        "self", null=True, on_delete=models.PROTECT, related_name="workload_clusters", editable=False
    )
    #: Whether only superusers have written the settings, and so any address among them.
    hosted_trusted = models.BooleanField(default=False, editable=False)
    #: The provider's state between runs, such as the operation that it is waiting for. Never a secret.
    hosted_state = models.JSONField(default=dict, editable=False)

    class Meta:
        abstract = True
