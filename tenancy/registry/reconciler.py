"""A repository is made by its first push, so there is only the registry to check, and content to remove."""

from clusters import registry
from console.core.outcomes import Interrupted, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource.deletion import Finalizer
from console.core.values.conditions import Condition
from tenancy.models.registry import RegistrySpace

from . import storage
from .client import Client, Unreachable

RECHECK_SECONDS = 600
SECOND_LOOK = "Rechecking"


def reconcile(space: RegistrySpace, run: Run) -> float | None:
    if not (found := registry.current()):
        run.write(Condition("Ready", None, "NoRegistry", registry.absence()))
        return None  # only a start can bring one, and that wakes it
    try:
        with Client(found) as client:
            client.require_working(space.prefix)
    except Unreachable as outcome:
        if space.condition("Ready").status and space.outcome.reason != SECOND_LOOK:
            raise Wait(SECOND_LOOK, "Waiting for the registry, which may be starting.", 5) from None
        run.write(Condition("Ready", None, outcome.reason, outcome.message))
        raise
    except Retry as outcome:
        run.write(Condition("Ready", False, outcome.reason, outcome.message))
        raise
    run.write(
        Condition("Ready", True, "Available", f"The registry {found.name} takes Moorage's tokens, and only those.")
    )
    return RECHECK_SECONDS


def _remove_content(space: RegistrySpace, run: Run) -> None:
    try:
        storage.purge(space.prefix, space.uid)  # whichever registry is in use now, since the private one may be again
    except OSError as error:
        raise Retry("StorageError", f"Cannot change {error.filename}: {error.strerror}.") from error
    if (found := registry.current()) and not found.is_private:
        with Client(found) as client:
            for repository in client.repositories(space.prefix):
                for tag in client.tags(repository):
                    if run.is_interrupted:
                        raise Interrupted
                    client.remove(repository, tag)


REMOVE_CONTENT = Finalizer(
    "Remove the content",
    _remove_content,
    lambda space: [f"All that was pushed to {space.prefix}/"],
    loses_data=lambda space: True,
)
