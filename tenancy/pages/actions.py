"""The POST actions behind the buttons of projects and their parts."""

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


class RenewServiceAccounts(ActionPage):
    def act(self, obj: Any) -> None:
        renewal.renew_or_decline(self.user, obj, renew=True)


class KeepServiceAccounts(ActionPage):
    def act(self, obj: Any) -> None:
        renewal.renew_or_decline(self.user, obj, renew=False)


class PeopleAction(ActionPage):
    def posted(self, key: str) -> str:
        return self.request.POST.get(key, "").replace("\0", "")

    def destination(self) -> str:
        return str(self.object.url("people"))


class RemoveBelow(PeopleAction):
    def act(self, obj: Any) -> None:
        departures.remove_below(self.user, obj, user_name=self.posted("userName"), group_name=self.posted("groupName"))


class KeepBelow(PeopleAction):
    def act(self, obj: Any) -> None:
        departures.keep_below(self.user, obj, user_name=self.posted("userName"), group_name=self.posted("groupName"))


LOCK_PAGES: dict[str, type[View[Any]]] = {"lock": Lock, "unlock": Unlock}
RENEWAL_PAGES = {"renewserviceaccounts": RenewServiceAccounts, "keepserviceaccounts": KeepServiceAccounts}
