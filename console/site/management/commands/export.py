from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.http import Http404

from console.core import kinds
from console.core.management.users import enabled_user
from console.core.models import Tenant, User
from console.core.resource.lookup import Scope
from console.site.apply import export


class Command(BaseCommand):
    help = (
        "Print a whole tenant, or one object with its parts, as YAML that can be applied again. "
        "Status and secrets are left out. It works whether or not the console is running."
    )
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        path_help = "an API path, such as clusters/prod or projects/shop/namespaces/web (default: the whole tenant)"
        parser.add_argument("path", nargs="?", help=path_help)
        parser.add_argument("--tenant", default="", help="the tenant to export from (default: the user's tenant)")
        parser.add_argument("--user", default="admin", help="the user whose rights apply (default: admin)")

    def handle(self, *args: Any, **flags: Any) -> str:
        user = enabled_user(flags["user"])
        try:
            obj = _find(user, flags["tenant"], flags["path"])
        except Http404 as missing:
            raise CommandError(str(missing)) from None
        return export.to_yaml(export.with_parts(user, obj))


def _find(user: User, tenant_name: str, path: str | None) -> Any:
    if not path:
        return Scope(user, Tenant, tenant_name, "").tenant
    segments = path.strip("/").split("/")
    kind = kinds.by_plural().get(segments[-2].lower()) if len(segments) > 1 else None
    if not kind or len(segments) != (4 if kind.model.parent_field else 2):
        raise CommandError("Give an object's path as in the API, such as clusters/prod.")
    parent_name = segments[1] if kind.model.parent_field else ""
    return Scope(user, kind.model, tenant_name, parent_name).get(segments[-1])
