from typing import Any

from console.core.live import publish
from console.core.ops import bootstrap
from console.core.reconcile import loop
from console.core.resource import deletion, writes
from console.core.resource.queue import wake_all
from tenancy.models import ChartGroup, ImageNamespace, Project

from . import reconciler

SPACES: tuple[Any, ...] = (ImageNamespace, ChartGroup)


def _on_start(**_: Any) -> None:
    """The registry may have come, gone or moved while the console was down."""
    for model in SPACES:
        wake_all(model.objects.all())


def _on_project(obj: Project, before: Project | None, **_: Any) -> None:
    if before and before.locked != obj.locked:
        for model in SPACES:
            publish.changed(list(model.objects.for_display().filter(project__lineage__contains=[obj.pk])))


def connect() -> None:
    for model in SPACES:
        loop.register(model, reconciler.reconcile)
        deletion.register(model, [reconciler.REMOVE_CONTENT])
    writes.written.connect(_on_project, sender=Project)
    bootstrap.starting.connect(_on_start)
