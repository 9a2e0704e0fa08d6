"""The buttons of projects and their parts."""

from typing import Any

from django.views import View

from console.core.pages.base import ActionPage

from .. import projects
from ..namespaces import renewal


class Lock(ActionPage):
    def act(self, obj: Any) -> None:
        projects.set_lock(self.user, obj, locked=True)


class Unlock(ActionPage):
    def act(self, obj: Any) -> None:
        projects.set_lock(self.user, obj, locked=False)


class Renew(ActionPage):
    def act(self, obj: Any) -> None:
        renewal.answer_offer(self.user, obj, renew=True)


class Keep(ActionPage):
    def act(self, obj: Any) -> None:
        renewal.answer_offer(self.user, obj, renew=False)


class SetRole(ActionPage):
    def act(self, obj: Any) -> None:
        typed = self.request.POST
        projects.set_role(self.user, obj, typed.get("person", "").replace("\0", ""), typed.get("role"))

    def destination(self) -> str:
        return str(self.object.url("people"))


LOCK_PAGES: dict[str, type[View[Any]]] = {"lock": Lock, "unlock": Unlock}
RENEWAL_PAGES: dict[str, type[View[Any]]] = {"renewserviceaccounts": Renew, "keepserviceaccounts": Keep}
