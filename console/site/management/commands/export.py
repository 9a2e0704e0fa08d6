from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.http import Http404

from console.core import kinds
from console.core.management.users import enabled_user
from console.core.models import Tenant
from console.core.resource.lookup import Scope
from console.site.apply import export


class Command(BaseCommand):
    help = "Print a tenant, or one object with its parts, as YAML that applies again. Secrets are left out."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", nargs="?", help="such as clusters/prod or projects/shop/namespaces/web")
        parser.add_argument("--tenant", default="", help="default: the user's")
        parser.add_argument("--user", default="admin", help="with whose rights (default: admin)")

    def handle(self, *args: Any, **given: Any) -> str:
        user, words = enabled_user(given["user"]), (given["path"] or "").strip("/").split("/")
        try:
            if not given["path"]:
                obj = Scope(user, Tenant, given["tenant"], "").tenant
            elif (kind := words[1:] and kinds.by_plural().get(words[-2].lower())) and len(words) == (
                4 if kind.model.parent_field else 2
            ):
                obj = Scope(user, kind.model, given["tenant"], "".join(words[1:-2])).get(words[-1])
            else:
                raise CommandError("Give an object's path as in the API, such as clusters/prod.")
        except Http404 as missing:
            raise CommandError(str(missing)) from None
        return export.text_of(export.with_parts(user, obj))
