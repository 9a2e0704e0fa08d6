"""Notifies open pages of changes, after the commit.

A row is rendered once, here, and sent to every page that may show it. So a row must not depend on the viewer.
"""

import logging
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from asgiref.sync import async_to_sync
from channels.layers import get_channel_layer
from django.core.signals import request_finished, request_started
from django.db import transaction
from django.dispatch import receiver
from django.template import Context, Engine
from redis import RedisError

from console.core.models import Resource, TenantResource, User

logger = logging.getLogger("moorage.live")

# With more changed rows than this, none is rendered here, and pages refresh instead.
MAX_ROWS = 100
EVERY_TENANT = "all"


@dataclass
class _Update:
    rows: list[str] = field(default_factory=list)
    refresh: bool = False


class _Outbox(threading.local):
    """Collects updates, merged by group, until the end of a request or of a `batched` block."""

    waiting: dict[str, _Update] | None = None


_outbox = _Outbox()


@receiver(request_started)
def _hold(**_: Any) -> None:
    _outbox.waiting = _outbox.waiting or {}


@receiver(request_finished)
def _release(**_: Any) -> None:
    waiting, _outbox.waiting = _outbox.waiting, None
    _post(waiting or {})


@contextmanager
def batched() -> Iterator[None]:
    """Send each page one message for everything that is committed in the block, as a request does."""
    _hold()
    try:
        yield
    finally:
        _release()


def object_group(uid: object) -> str:
    return f"object.{uid}"


def list_group(plural: str, tenant_uid: object) -> str:
    return f"list.{plural}.{tenant_uid}"


def user_group(uid: object) -> str:
    return f"user.{uid}"


def render_row(obj: Resource) -> str:
    template = Engine.get_default().get_template(f"{obj._meta.app_label}/{obj._meta.model_name}/row.html")
    return template.render(Context({"object": obj}, use_l10n=False))


def changed(objects: Sequence[Resource], *, listed: bool = False) -> None:
    """Send these objects' rows to open pages. `listed` means created or deleted, so that lists must refresh."""
    if objects:
        transaction.on_commit(lambda: _post(_updates(objects, refresh=listed or len(objects) > MAX_ROWS)))


def refresh_page(obj: Resource) -> None:
    """Refresh the object's own page, after a change that its row does not show."""
    transaction.on_commit(lambda: _send({object_group(obj.pk): _message(_Update(refresh=True))}))


def refresh_lists(plural: str, tenant_uids: Collection[object]) -> None:
    """Refresh the pages that listen to a kind's list, after a change that no row shows."""
    groups = [list_group(plural, uid) for uid in (EVERY_TENANT, *tenant_uids)]
    transaction.on_commit(lambda: _send(dict.fromkeys(groups, _message(_Update(refresh=True)))))


def access_changed(user: User) -> None:
    transaction.on_commit(lambda: _send({user_group(user.pk): {"type": "access.changed"}}))


def _updates(objects: Sequence[Resource], refresh: bool) -> dict[str, _Update]:
    updates: dict[str, _Update] = defaultdict(_Update)
    for obj in objects:
        updates[object_group(obj.pk)].refresh = True
        groups = [list_group(obj.plural, EVERY_TENANT)]
        if isinstance(obj, TenantResource):
            groups.append(list_group(obj.plural, obj.tenant_id))
        if obj.parent:
            groups.append(object_group(obj.parent.pk))
        rows = [] if refresh else [render_row(obj)]
        for group in groups:
            updates[group].rows += rows
            updates[group].refresh |= refresh
    return updates


def _message(update: _Update) -> dict[str, Any]:
    return {"type": "page.changed", "rows": "".join(update.rows), "refresh": update.refresh}


def _post(updates: dict[str, _Update]) -> None:
    if _outbox.waiting is not None:
        for group, update in updates.items():
            waiting = _outbox.waiting.setdefault(group, _Update())
            waiting.rows += update.rows
            waiting.refresh |= update.refresh
    elif updates:
        _send({group: _message(update) for group, update in updates.items()})


def _send(messages: dict[str, dict[str, Any]]) -> None:
    async def send_all() -> None:
        for group, message in messages.items():
            await get_channel_layer().group_send(group, message)

    try:
        async_to_sync(send_all)()
    except (RedisError, OSError) as error:
        logger.warning("Could not notify open pages of a change; they will refresh by themselves: %s", error)
