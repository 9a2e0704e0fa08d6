"""The page and the route that import a sheet of hosts."""

from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from console.core import kinds
from console.core.api.serializers import Flag, StrictSerializer, Text
from console.core.forms.fields import SecretTextarea
from console.core.models import Tenant
from console.core.pages.frame import trail
from console.core.resource import lookup
from console.site.apply.answer import ApplyResult
from console.site.apply.api import ApplyView
from console.site.apply.pages import ImportPage, option_field, ssh_key_choices
from nodes.inventory.models import Host, Location

from . import hosts, table

EXAMPLE = "name,address,location,rack,tags\nr1-01,192.0.2.11,north,r1,disk=ssd"


class SheetOptions(StrictSerializer):
    dryRun = Flag(source="dry_run", help_text="Report what would happen, but save and connect to nothing.")
    tenant = Text(help_text="For a superuser: the tenant to work in.")
    location = Text(help_text="For new hosts whose row names none.")
    sshCredential = Text(source="ssh_credential", help_text="The stored key for hosts that have none.")


class SheetView(ApplyView):
    options_class = SheetOptions
    reader = staticmethod(hosts.read)
    max_bytes = table.MAX_BYTES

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
    location = option_field("Location", "For new hosts whose row names none.", forms.Select)
    ssh_credential = option_field("SSH key", "For hosts that have none. Without one, a host is not lent.", forms.Select)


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
        # Existing locations and host clusters are only referenced, so they are not listed.
        rows = [row for row in context.pop("rows", []) if isinstance(row["obj"], Host) or row["action"] == "create"]
        return super().get_context_data(
            trail=trail(kinds.of(Host), None),
            unit="Row",
            hosts=[row for row in rows if isinstance(row["obj"], Host)],
            places=[row["obj"] for row in rows if not isinstance(row["obj"], Host)],
            **context,
        )

    def fill_choices(self, form: forms.Form, tenant: Tenant) -> None:
        locations = lookup.choices(self.user, Location, tenant)
        keys = ssh_key_choices(self.user, tenant)
        form.fields["location"].widget.choices = [("", "None"), *((row.name, row.name) for row in locations)]
        form.fields["ssh_credential"].widget.choices = keys
        form.initial.setdefault("location", self.request.GET.get("location", ""))
        form.initial.setdefault("ssh_credential", keys[1][0] if len(keys) == 2 else "")
