"""Reconciles image namespaces and chart groups. A push creates repositories, so this only checks and deletes."""

from clusters import registry
from console.core.outcomes import Interrupted, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer
from console.core.values.conditions import Condition
from tenancy.models.registry import RegistrySpace

from . import storage
from .client import Client, Unreachable

RECHECK_SECONDS = 600
RECHECKING = "Rechecking"


def reconcile(space: RegistrySpace, run: Run) -> float | None:
    current = registry.current()
    if not current:
        run.write(Condition("Ready", None, "NoRegistry", registry.unavailable_reason()))
        return None  # only a restart of the console can add a registry, and that wakes it
    try:
        with Client(current) as client:
            client.require_working(space.prefix)
    except Unreachable as outcome:
        if space.condition("Ready").status and space.outcome.reason != RECHECKING:
            raise Wait(RECHECKING, "Waiting for the registry, which may be starting.", 5) from None
        run.write(Condition("Ready", None, outcome.reason, outcome.message))
        raise
    except Retry as outcome:
        run.write(Condition("Ready", False, outcome.reason, outcome.message))
        raise
    message = f"The registry {current.name} accepts Moorage's tokens, and no others."
    run.write(Condition("Ready", True, "Available", message))
    return RECHECK_SECONDS


def _remove_content(space: RegistrySpace, run: Run) -> None:
    try:
        storage.purge(space.prefix, space.uid)  # even if another registry is in use now: the private one may come back
    except OSError as error:
        raise Retry("StorageError", f"Cannot change {error.filename}: {error.strerror}.") from error
    current = registry.current()
    if current and not current.is_private:
        with Client(current) as client:
            for repository in client.repositories(space.prefix):
                for tag in client.tags(repository):
                    if run.is_interrupted:
                        raise Interrupted
                    client.remove(repository, tag)


FINALIZER = Finalizer(
    "Remove the content",
    _remove_content,
    lambda space: [f"All that was pushed to {space.prefix}/"],
    loses_data=lambda space: True,
)
