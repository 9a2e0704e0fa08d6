from console.core.conditions import Condition
from console.core.reconcile.queue import wake_all
from console.core.reconcile.run import Run

from ..models import NodeDriver

# Nothing says when a missing package is installed, so what is unavailable is looked at again.
RECHECK_SECONDS = 20


def reconcile(driver: NodeDriver, run: Run) -> float | None:
    obstacle = driver.implementation.missing()
    run.write(
        Condition("Installed", not obstacle, "Unavailable" if obstacle else "BuiltIn", obstacle),
        Condition("Active", driver.active, "Active" if driver.active else "Deactivated"),
        Condition("Inactive", not driver.active, "Active" if driver.active else "Deactivated"),
    )
    wake_all(driver.credentials.all())
    wake_all(driver.templates.all())
    return RECHECK_SECONDS if obstacle else None
