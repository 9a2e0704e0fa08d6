"""The Import page: paste or upload, see what would change, confirm."""

import hashlib
import json
from collections import Counter
from typing import Any

from django import forms
from django.core.exceptions import BadRequest
from django.http import HttpRequest, HttpResponse

from console.core.forms.secrets import SecretTextarea
from console.core.models import Resource, Tenant, User
from console.core.pages.base import KindPage, Page
from console.core.resource import lookup, losses
from nodes.binaries import releases
from nodes.drivers.ssh import SshDriver
from nodes.models import CloudCredential

from . import export
from .api import download
from .batch import Result, apply
from .documents import Options
from .readers import detect

MAX_SHOWN, MAX_LINES = 200, 300
#: By action: its word before, and after.
WORDS = {"create": ("New", "Created"), "update": ("Changes", "Changed"), "unchanged": ("Unchanged", "Unchanged")}
SIGNS = {"+": "added", "-": "removed", "@": "gap", " ": "same"}


def option(label: str, help_text: str = "", widget: Any = None) -> forms.CharField:
    return forms.CharField(label=label, required=False, help_text=help_text, widget=widget)


class ImportForm(forms.Form):
    text = forms.CharField(required=False, strip=False, widget=SecretTextarea("apiVersion: moorage.io/v1", 14))
    name = option("Cluster name", "By default, the file's own.")
    kubernetes_version = option("Kubernetes version", widget=forms.Select)
    ssh_credential = option("SSH key", "For the hosts that have none in the file.", forms.Select)
    context = option("Context", "Of a kubeconfig. By default, its current one.")


class ImportPage(Page):
    template_name = "site/import.html"
    form_class: type[forms.Form] = ImportForm
    reader = staticmethod(detect.read)
    chooses_tenant = True

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._show({})

    def shown_object(self) -> Tenant:
        return lookup.Scope.of(self.request, Tenant, {}).tenant

    def redraw(self) -> HttpResponse:
        return self._show(self._options() | {"text": _for_editing(self._content())})

    def post(self, request: HttpRequest) -> HttpResponse:
        given, content, agreed = self._options(), self._content(), request.POST.get("confirm", "")
        if any("\x00" in text for text in given.values()):
            raise BadRequest("An option holds a null character.")
        options = Options(dry_run=not agreed, tenant=request.GET.get("tenant", ""), **given)  # type: ignore[arg-type]
        result = apply(self.user, content, options, lambda outcome: _digest(outcome, content) == agreed, self.reader)
        if result.is_saved:
            return self._show({}, result=result, **_summary(result))
        return self._show(
            given | {"text": _for_editing(content)},
            result=result,
            digest=_digest(result, content),
            is_outdated=bool(agreed) and not result.notes.errors,
            status=400 if result.notes.errors else 200,
            **_summary(result),
        )

    def offer(self, form: forms.Form, tenant: Tenant) -> None:
        form.fields["ssh_credential"].widget.choices = stored_keys(self.user, tenant)
        form.fields["kubernetes_version"].widget.choices = [
            ("", "The file's own"),
            *((each, each) for each in releases.VERSIONS),
        ]

    def _options(self) -> dict[str, str]:
        return {name: self.request.POST.get(name, "").strip() for name in self.form_class.base_fields if name != "text"}

    def _content(self) -> bytes:
        """With one kind of line end. An upload comes back through the text area, where a browser changes them all."""
        upload = self.request.FILES.get("file")
        content = upload.read(2 * detect.MAX_BYTES + 1) if upload else self.request.POST.get("text", "").encode()
        return content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def _show(self, initial: dict[str, str], status: int = 200, **context: Any) -> HttpResponse:
        form = self.form_class(initial=initial)
        self.offer(form, self.shown_object())
        return self.render_to_response(self.get_context_data(form=form, **context), status=status)


class ExportPage(KindPage):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        return download(request, self.kind.model, kwargs)


def stored_keys(user: User, tenant: Tenant) -> list[tuple[str, str]]:
    keys = lookup.choices(user, CloudCredential, tenant).filter(driver__name=SshDriver.name)
    return [("", "None"), *((each.name, each.name) for each in keys)]


def _for_editing(content: bytes) -> str:
    """Nothing of a file that a text area cannot hold as it is, or the next preview would take a damaged copy."""
    if len(content) > detect.MAX_BYTES or b"\x00" in content:
        return ""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return ""


def _digest(result: Result, content: bytes) -> str:
    """Confirming binds what was shown."""
    changes = [
        [
            each.action,
            str(each.obj.owning_tenant),
            *(data and export.manifest(type(each.obj), data) for data in (each.before, each.after)),
        ]
        for each in result.items
    ]
    return hashlib.sha256(json.dumps(changes, sort_keys=True, default=str).encode() + content.strip()).hexdigest()


def _losses(result: Result) -> list[str]:
    """The try has been rolled back, so the database has each object as it was."""
    changed = {each.obj.pk: each.obj for each in result.items if each.action == "update"}
    before: dict[Any, Resource] = {}
    for model in {type(obj) for obj in changed.values()}:
        before |= model.objects.in_bulk(list(changed))
    return [loss for uid, obj in changed.items() for loss in losses.of(before.get(uid), obj)]


def _summary(result: Result) -> dict[str, Any]:
    counts = Counter(each.action for each in result.items)
    rows = []
    for each in sorted(result.items, key=lambda each: each.action == "unchanged")[:MAX_SHOWN]:
        is_news = each.action != "unchanged" and not result.is_saved
        lines = export.difference(type(each.obj), each.before, each.after) if is_news else []
        shown = [(SIGNS[line[0]], "…" if line[0] == "@" else line) for line in lines[:MAX_LINES]]
        shown += [("gap", f"… and {len(lines) - MAX_LINES} more lines")] * (len(lines) > MAX_LINES)
        rows.append(
            {"obj": each.obj, "action": each.action, "word": WORDS[each.action][result.is_saved], "lines": shown}
        )
    return {
        "rows": rows,
        "losses": [] if result.is_saved else _losses(result),
        "counts": dict(counts),
        "change_count": counts["create"] + counts["update"],
        "hidden_count": len(result.items) - len(rows),
    }
