"""The buttons of projects and their parts."""

from typing import Any

from django.views import View

from console.core.pages.base import ActionPage
from tenancy.namespaces import renewal
from tenancy.projects import departures, lifecycle


class Lock(ActionPage):
    def act(self, obj: Any) -> None:
        lifecycle.set_lock(self.user, obj, locked=True)


class Unlock(ActionPage):
    def act(self, obj: Any) -> None:
        lifecycle.set_lock(self.user, obj, locked=False)


class Renew(ActionPage):
    def act(self, obj: Any) -> None:
        renewal.answer_offer(self.user, obj, renew=True)


class Keep(ActionPage):
    def act(self, obj: Any) -> None:
        renewal.answer_offer(self.user, obj, renew=False)


class SetRole(ActionPage):
    def act(self, obj: Any) -> None:
        typed = self.request.POST
        lifecycle.set_role(self.user, obj, typed.get("person", "").replace("\0", ""), typed.get("role", ""))

    def destination(self) -> str:
        return str(self.object.url("people"))


class DepartureAction(ActionPage):
    @property
    def who(self) -> dict[str, str]:
        user_name, group_name = (self.request.POST.get(key, "").replace("\0", "") for key in ("userName", "groupName"))
        return {"user_name": user_name, "group_name": group_name}

    def destination(self) -> str:
        return str(self.object.url("people"))


class RemoveBelow(DepartureAction):
    def act(self, obj: Any) -> None:
        departures.remove_below(self.user, obj, **self.who)


class KeepBelow(DepartureAction):
    def act(self, obj: Any) -> None:
        departures.keep_below(self.user, obj, **self.who)


LOCK_PAGES: dict[str, type[View[Any]]] = {"lock": Lock, "unlock": Unlock}
RENEWAL_PAGES: dict[str, type[View[Any]]] = {"renewserviceaccounts": Renew, "keepserviceaccounts": Keep}
