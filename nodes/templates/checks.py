"""Checks credentials and templates with their provider, which is called only when the result may have changed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import asdict, replace
from datetime import timedelta
from typing import Any, TypeVar

from asgiref.sync import async_to_sync
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from clusters.models import Cluster
from console.core.models import Event, User
from console.core.net import ssh
from console.core.outcomes import Outcome, Retry, Wait
from console.core.reconcile.run import Run
from console.core.resource import status, writes
from console.core.resource.queue import wake_all
from console.core.values.conditions import Condition
from console.core.values.nested import Trait
from nodes.drivers.base import Driver
from nodes.models import CloudCredential, Node, NodeTemplate
from nodes.models.configured import Configured
from nodes.models.credentials import account_of

from . import rotation
from .driver_install import RECHECK_SECONDS

DIGEST_SALT = "nodes.checks"  # stored digests depend on this exact text

T = TypeVar("T")
#: How long a result is cached, by whether the check passed.
RESULT_TTL = {True: timedelta(hours=1), False: timedelta(minutes=5)}
PROVIDER_TIMEOUT = 45
MAX_HOSTS_TRIED = 5
MAX_MACHINES_TRIED = 2
MACHINES_NOT_VISIBLE = (
    "It cannot see the machines of its nodes, which are running. If it is now of another account or project, "
    "change it back."
)
EARLIER_IN_USE = "Its machines go on using the earlier settings."
ROTATION_SECONDS = 30
TAG_DIGITS = 12
MAX_ORPHANS = 200
TESTING = Condition("Ready", None, "InProgress", "Asking the provider.")


def reconcile_credential(credential: CloudCredential, run: Run) -> float:
    digest = _digest(credential)
    if credential.earlier_settings and (failure := _complete_rotation(credential, run)):
        run.write(failure, checked_digest=digest, checked_at=timezone.now())
        wake_all(credential.templates.all())
        return RESULT_TTL[False].total_seconds() if failure.reason == rotation.OTHER_ACCOUNT else ROTATION_SECONDS
    if _is_due(credential, digest):
        if digest != credential.checked_digest:
            run.write(TESTING)
            _resume_users_of(credential)
        run.write(run.call(_prepare_test(credential, [])), checked_digest=digest, checked_at=timezone.now())
        wake_all(credential.templates.all())
    return _seconds_left(credential)


def _complete_rotation(credential: CloudCredential, run: Run) -> Condition | None:
    """Switch the machines to the new settings, or return the condition that says why they cannot be."""
    probes = rotation.probes(credential)
    is_same = None if credential.obstacle() else run.call(lambda: rotation.is_same_account(probes))
    if is_same is False:
        message = f"{rotation.other_account_message(probes)} {EARLIER_IN_USE}"
        return Condition("Ready", False, rotation.OTHER_ACCOUNT, message)
    if is_same is None:
        ready = run.call(_prepare_test(credential, []))
        if ready.status is not False:
            ready = Condition("Ready", False, "Unverified", "The provider has not shown that it sees the machines.")
        return replace(ready, message=f"{ready.message} {EARLIER_IN_USE}")
    with writes.editing(None, credential) as current:
        if _digest(current) != _digest(credential):
            raise Wait("Edited", "Reading the credential's new settings.", seconds=0)
        run.write(earlier_settings="", checked_digest="")
    return None


def test_credential(actor: User, credential: CloudCredential) -> CloudCredential:
    """Test the credential while the user waits. An SSH key is also tried on some of the hosts that use it."""
    writes.require_change(actor, credential)
    nodes = _nodes_using(credential).filter(custom_config__isnull=False).order_by("-halted", "name")
    hops = [node.hop for node in nodes[:MAX_HOSTS_TRIED]]
    ready = async_to_sync(_prepare_test(credential, hops))()
    with writes.editing(actor, credential) as current:
        if _digest(current) == _digest(credential):  # otherwise it was rotated meanwhile, and its worker tests it
            status.write(current, ready, checked_digest=_digest(current), checked_at=timezone.now())
            Event.record(current, "Tested", f"Tested. {ready.message}", actor=actor, warning=ready.status is False)
            wake_all(current.templates.all())
    return current


def reconcile_template(template: NodeTemplate, run: Run) -> float | None:
    obstacle, credential = template.obstacle(), template.credential
    parts = [Condition("DriverReady", not obstacle, "DriverUnavailable" if obstacle else "Ready", obstacle)]
    if credential:
        parts.append(_credential_ready(credential))
    elif template.condition("CredentialReady").reason:
        parts.append(Condition("CredentialReady", True, "NoCredential", "It names no credential."))
    if cause := next((part for part in parts if part.status is False or part.reason == TESTING.reason), None):
        run.write(*parts, replace(cause, type="Ready"), checked_digest="")
        return RECHECK_SECONDS if obstacle else None
    digest = _digest(template, credential)
    if digest != template.checked_digest:
        parts.append(TESTING)
    run.write(*parts)
    if _is_due(template, digest):
        run.write(_check(template, run), checked_digest=digest, checked_at=timezone.now())
    return _seconds_left(template)


def check_again(actor: User | None, template: NodeTemplate) -> NodeTemplate:
    with writes.editing(actor, template) as current:
        status.write(current, checked_digest="")
        Event.record(current, "SweepAsked", "Asked for a check and a sweep", actor=actor)
        writes.resume(current)
    return current


def choices(actor: User, credential: CloudCredential, chosen: Mapping[str, str]) -> dict[str, Any]:
    """Return the provider's choices, or its error, for each setting of the driver that has a picker."""
    writes.require_change(actor, credential)
    driver = credential.driver.implementation
    if not isinstance(driver, Driver):
        return {}
    picked = list(driver.config_schema.declared(Trait.PICKED))
    given = {key: chosen[key].strip() for key in picked if chosen.get(key, "").strip()}
    obstacle = credential.obstacle()

    async def list_choices(setting: str) -> dict[str, Any]:
        try:
            options = [] if obstacle else await _with_timeout(driver.choices(setting, given, credential.account))
        except Outcome as outcome:
            return {"choices": [], "error": outcome.message}
        return {"choices": list(map(asdict, options)), "error": obstacle}

    async def list_all() -> list[dict[str, Any]]:
        return await asyncio.gather(*map(list_choices, picked))

    return dict(zip(picked, async_to_sync(list_all)(), strict=True))


def _prepare_test(credential: CloudCredential, hops: list[ssh.Hop]) -> Callable[[], Awaitable[Condition]]:
    """Read all that the test needs from the database, and return the async test, which must not query it."""
    driver, obstacle = credential.driver.implementation, credential.obstacle()

    async def sign_in(hop: ssh.Hop) -> ssh.SshError | None:
        try:
            (await ssh.connect(hop)).close()
        except ssh.SshError as error:
            return error
        return None

    serving = _nodes_using(credential).filter(template_snapshot__isnull=False, phase="Ready").order_by("name")
    machines = [
        (node.driver, replace(node.machine, account=account_of(credential, node.tenant_id, node.trusted)))
        for node in ([] if obstacle else serving[:MAX_MACHINES_TRIED])
    ]

    async def test() -> Condition:
        if obstacle:
            return Condition("Ready", False, "DriverUnavailable", obstacle)
        try:
            summary = await _with_timeout(driver.test(credential.account))
            states = {await _with_timeout(node_driver.power(machine)) for node_driver, machine in machines}
        except Outcome as outcome:
            return Condition("Ready", False, outcome.reason, outcome.message)
        if states == {"missing"}:
            return Condition("Ready", False, rotation.OTHER_ACCOUNT, MACHINES_NOT_VISIBLE)
        if summary is None and not states:
            return Condition("Ready", None, "Untested", "This driver can try a credential only through a template.")
        remarks = ["It sees the machines that it made." if summary is None else summary]
        errors = await asyncio.gather(*map(sign_in, hops))
        if refusal := next((error for error in errors if error and error.reason == ssh.LOGIN_REFUSED), None):
            return Condition("Ready", False, refusal.reason, str(refusal))
        reached = ", ".join(str(hop) for hop, error in zip(hops, errors, strict=True) if not error)
        if reached:
            remarks.append(f"It signs in to {reached}.")
        remarks += [str(error) for error in errors if error]
        return Condition("Ready", True, "Tested", " ".join(filter(None, remarks)))

    return test


def _credential_ready(credential: CloudCredential) -> Condition:
    ready = credential.condition("Ready") if credential.checked_digest == _digest(credential) else TESTING
    return Condition("CredentialReady", ready.status, ready.reason, f"{credential}: {ready.message}")


def _check(template: NodeTemplate, run: Run) -> Condition:
    driver, settings, account = template.implementation, template.settings, template.account
    try:
        run.write(orphans=_find_orphans(template, run))
        run.call(lambda: _with_timeout(driver.check(settings, account)))
    except Outcome as outcome:
        return Condition("Ready", False, outcome.reason, outcome.message)
    return Condition("Ready", True, "Ready", "Machines can be made from it.")


async def _with_timeout(call: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(call, PROVIDER_TIMEOUT)
    except TimeoutError:
        raise Retry("NoAnswer", f"The provider did not answer within {PROVIDER_TIMEOUT} s.") from None


def _nodes_using(credential: CloudCredential) -> Any:
    return Node.objects.for_display().filter(Q(credential=credential) | Q(bastion_credential=credential))


def _resume_users_of(credential: CloudCredential) -> None:
    """Retry the nodes and clusters that use the credential, since new secrets may fix what failed."""
    nodes = _nodes_using(credential)
    with writes.tenant_lock(credential):
        for node in nodes.filter(Q(halted=True) | Q(attempts__gt=0)).locked():
            writes.resume(node)
        for cluster in Cluster.objects.for_display().filter(credential=credential).locked():
            writes.resume(cluster)
    wake_all(Cluster.objects.filter(pk__in=nodes.values("cluster")))


def _digest(*parts: Configured | None) -> str:
    """Keyed, so that a database dump does not let anyone guess at a password."""
    facts = [
        (sorted(part.config.items()), part.secret_config, part.trusted, part.driver.implementation.missing())
        for part in parts
        if part
    ]
    return salted_hmac(DIGEST_SALT, repr(facts), algorithm="sha256").hexdigest()


def _is_due(obj: Configured, digest: str) -> bool:
    return digest != obj.checked_digest or _seconds_left(obj) <= 0


def _seconds_left(obj: Configured) -> float:
    ttl = RESULT_TTL[obj.condition("Ready").status is not False]
    return (obj.checked_at + ttl - timezone.now()).total_seconds() if obj.checked_at else 0


def _find_orphans(template: NodeTemplate, run: Run) -> list[str] | None:
    """List the machines that have Moorage's tag but no node. Return None if the driver cannot list machines."""
    driver, settings, account = template.implementation, template.settings, template.account
    # Read the nodes before and after, so that one created or deleted during the listing is not reported.
    known = _node_tags()
    tagged = run.call(lambda: _with_timeout(driver.tagged(settings, account)))
    if tagged is None:
        return None
    known |= _node_tags()
    return sorted(machine.description for machine in tagged if machine.node[:TAG_DIGITS] not in known)[:MAX_ORPHANS]


def _node_tags() -> set[str]:
    return {uid.hex[:TAG_DIGITS] for uid in Node.objects.filter(template__isnull=False).values_list("pk", flat=True)}
