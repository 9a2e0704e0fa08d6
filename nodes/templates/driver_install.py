"""Reconciles a node driver: installs its plug-in, and reports whether it can be used."""

import asyncio

import pydantic
from django.conf import settings

from console.core.outcomes import Failed, Outcome
from console.core.programs import sandbox
from console.core.reconcile.run import Run
from console.core.resource import deletion
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from nodes.drivers.plugin import flags
from nodes.drivers.plugin.release import Release
from nodes.models import Node, NodeDriver

# No event tells of a missing package being installed, so an unavailable driver is checked again.
RECHECK_SECONDS = 20


def reconcile_driver(driver: NodeDriver, run: Run) -> float | None:
    if driver.builtin:
        obstacle = driver.implementation.missing()
        run.write(Condition("Installed", not obstacle, "Unavailable" if obstacle else "BuiltIn", obstacle))
        _write_active(driver, run)
        return RECHECK_SECONDS if obstacle else None
    try:
        if driver.active:
            _install(driver, run)
        elif not driver.installed:
            waiting = "It is downloaded once the driver is active."
            run.write(*(Condition(type, None, "Deactivated", waiting) for type in ("Downloaded", "Installed")))
    except Outcome as outcome:
        if driver.installed and outcome.reason != sandbox.NO_SANDBOX:
            outcome.message = f"The earlier version stays in use. {outcome.message}"
        was_downloaded = driver.condition("Downloaded").status is not False or outcome.reason == sandbox.NO_SANDBOX
        cause = (outcome.reason, outcome.message) if was_downloaded else ("NotDownloaded", "The download failed.")
        run.write(Condition("Installed", False, *cause))
        _write_active(driver, run)
        raise
    _write_active(driver, run)
    return None


def _write_active(driver: NodeDriver, run: Run) -> None:
    reason = "Active" if driver.active else "Deactivated"
    is_not_installed = driver.active and not driver.builtin and driver.compute_phase() != "Active"
    run.write(
        Condition("Active", False, "NotInstalled") if is_not_installed else Condition("Active", driver.active, reason),
        Condition("Inactive", not driver.active, reason),
    )
    wake_all(driver.credentials.all())
    wake_all(driver.templates.all())


def _install(driver: NodeDriver, run: Run) -> None:
    run.call(lambda: asyncio.to_thread(sandbox.require, settings.MOORAGE))
    downloaded = "It matches its checksum." if driver.checksum else "It was not checked: the driver has no checksum."
    if not driver.is_current:
        package, earlier = driver.package, driver.release
        with package.workspace() as download:
            with run.step("Downloaded", "Downloading the plug-in.", downloaded):
                run.call(lambda: package.download(download))
            run.write(Condition("Installed", None, "InProgress", "Starting the plug-in, to ask for its settings."))
            program = run.call(lambda: package.unpack(download, driver.name))
        try:
            release = run.call(lambda: Release.inspect(package, program))
            _require_compatible(driver, release)
        except Outcome:
            if not earlier or earlier.program.sha256 != program.sha256:
                package.discard(program)
            raise
        run.write(installed=release.stored())
        if earlier and earlier.program.sha256 != program.sha256:
            package.discard(earlier.program)
    run.write(Condition("Downloaded", True, "Downloaded", downloaded), _installed_condition(driver))


def _installed_condition(driver: NodeDriver) -> Condition:
    keys = {setting.key.lower() for setting in driver.plugin(driver.release).settings}
    named = {key for hinted in flags.hints("", driver.annotations).values() for key in hinted}
    unknown = sorted(key for key in named if key.lower() not in keys)
    remark = f" The annotations name {', '.join(unknown)}, which it does not have." if unknown else ""
    return Condition("Installed", True, "Installed", f"The plug-in has {len(keys)} settings.{remark}")


def _require_compatible(driver: NodeDriver, release: Release) -> None:
    """A new version takes over the old version's machines, so it must be able to remove them."""
    earlier, schema = driver.release, driver.plugin(release).config_schema
    for node in Node.objects.filter(template__driver=driver, template_snapshot__isnull=False).for_display():
        remedy = f"so it could not remove the node {node.cluster}/{node}. Add it as a driver of its own."
        if earlier and earlier.driver_name != release.driver_name:
            problem = f"This plug-in is '{release.driver_name}', not '{earlier.driver_name}'"
            raise Failed("Incompatible", f"{problem}, {remedy}")
        try:
            schema.restore(node.machine.config.stored())
        except pydantic.ValidationError as error:
            raise Failed("Incompatible", f"This version changes {error.errors()[0]['loc'][0]}, {remedy}") from None


REMOVE_FILES = deletion.Finalizer(
    "Removing its files",
    lambda driver, run: driver.package.remove(),
    removes=lambda driver: [f"The plug-in in {driver.package.folder}"] if driver.installed else [],
)
