"""The page and the route that import a sheet of hosts."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from console.core import kinds
from console.core.api.serializers import Flag, Part, Text
from console.core.forms.secrets import SecretTextarea
from console.core.models import Tenant
from console.core.pages.frame import trail
from console.core.resource import lookup
from console.site.apply.api import ApplyResult, ApplyView
from console.site.apply.pages import ImportPage, option, stored_keys
from nodes.inventory.models import Host, Location

from . import hosts, table

EXAMPLE = "name,address,location,rack,tags\nr1-01,192.0.2.11,north,r1,disk=ssd"


class SheetOptions(Part):
    dryRun = Flag(source="dry_run", help_text="Say what would happen. Nothing is kept, and nothing is dialled.")
    tenant = Text(help_text="For a superuser: the tenant to work in.")
    location = Text(help_text="For new hosts whose row names none.")
    sshCredential = Text(source="ssh_credential", help_text="The stored key for hosts that have none.")


class SheetView(ApplyView):
    options_class = SheetOptions
    reader = staticmethod(hosts.read)
    most_bytes = table.MAX_BYTES

    @extend_schema(
        tags=["hosts"],
        operation_id="hosts_import",
        parameters=[SheetOptions],
        request={"text/csv": str},
        responses=ApplyResult,
    )
    def post(self, request: Request) -> Response:
        """Add or change hosts from CSV, all or nothing. An error's line is its row, and its field is its column."""
        return super().post(request)


class SheetForm(forms.Form):
    text = forms.CharField(required=False, strip=False, widget=SecretTextarea(EXAMPLE, 8))
    location = option("Location", "For new hosts whose row names none.", forms.Select)
    ssh_credential = option("SSH key", "For hosts that have none. Without one, a host is not lent.", forms.Select)


class SheetPage(ImportPage):
    template_name = "inventory/import.html"
    form_class = SheetForm
    reader = staticmethod(hosts.read)
    kind: Any = None  # given by the route

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if request.user.is_authenticated and not Host.may_be_created_by(self.user):
            raise PermissionDenied("You may not create hosts.")
        return super().dispatch(request, *args, **kwargs)

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        # The places that the sheet only names are no news.
        rows = [row for row in context.pop("rows", []) if isinstance(row["obj"], Host) or row["action"] == "create"]
        return super().get_context_data(
            trail=trail(kinds.of(Host), None),
            unit="Row",
            hosts=[row for row in rows if isinstance(row["obj"], Host)],
            places=[row["obj"] for row in rows if not isinstance(row["obj"], Host)],
            **context,
        )

    def offer(self, form: forms.Form, tenant: Tenant) -> None:
        locations, keys = lookup.choices(self.user, Location, tenant), stored_keys(self.user, tenant)
        form.fields["location"].widget.choices = [("", "None"), *((each.name, each.name) for each in locations)]
        form.fields["ssh_credential"].widget.choices = keys
        form.initial.setdefault("location", self.request.GET.get("location", ""))
        form.initial.setdefault("ssh_credential", keys[1][0] if len(keys) == 2 else "")
