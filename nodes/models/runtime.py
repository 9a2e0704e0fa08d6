"""The container runtime: what a template sets, and what a node reports."""

from typing import ClassVar

from django.db import models

from console.core.models import Change

#: Each column, and its key in the API and in a node's snapshot.
RUNTIME_KEYS = {
    "engine_opt": "engineOpt",
    "engine_env": "engineEnv",
    "engine_label": "engineLabel",
    "engine_storage_driver": "engineStorageDriver",
    "engine_registry_mirror": "engineRegistryMirror",
    "engine_insecure_registry": "engineInsecureRegistry",
}


class TemplateRuntime(models.Model):
    RUNTIME_FIELDS: ClassVar[tuple[str, ...]] = tuple(RUNTIME_KEYS)

    engine_opt = models.JSONField("containerd settings", default=dict, blank=True)
    engine_env = models.JSONField("containerd environment", default=dict, blank=True)
    engine_label = models.JSONField("runtime labels", default=dict, blank=True)
    engine_storage_driver = models.CharField("snapshotter", max_length=64, blank=True)
    engine_registry_mirror = models.JSONField("registry mirrors", default=list, blank=True)
    engine_insecure_registry = models.JSONField("insecure registries", default=list, blank=True)

    class Meta:
        abstract = True

    def admit_runtime(self, change: Change) -> None:
        pass


class NodeRuntime(models.Model):
    class Meta:
        abstract = True
