import re
from typing import Any

from django.urls import URLPattern, re_path

from clusters.models import Cluster
from console.core import kinds
from console.site.workloads import objects
from console.site.workloads.scope import BROWSER
from tenancy.models import Namespace

from . import managers, revisions
from .pages import editing, helm, lists, pods, scaling
from .pages import objects as object_pages

URL_PREFIXES: dict[Any, str] = {
    Cluster: "clusters/(?P<name>[^/]+)",
    Namespace: "projects/(?P<parent>[^/]+)/namespaces/(?P<name>[^/]+)",
}
NAMESPACE = "(?P<namespace>[-a-z0-9]{1,63})"
RELEASE = f"{managers.RELEASES}/{NAMESPACE}/(?P<item>[A-Za-z0-9][-\\w.]{{0,62}})"


def _kind(*names: str) -> str:
    return f"{BROWSER}/(?P<resource>{'|'.join(map(re.escape, names)) or '[a-z0-9][-a-z0-9.]*'})"


def _object(*names: str) -> str:
    return f"{_kind(*names)}/{NAMESPACE}/(?P<item>[^/]+)"


def page_routes() -> list[URLPattern]:
    views: dict[str, Any] = {
        _kind(): lists.ObjectList,
        f"{_kind()}/_new": editing.Create,
        f"{_kind()}/_schema": editing.SchemaView,
        _object(): object_pages.Overview,
        f"{_object()}/owned": object_pages.Owned,
        f"{_object()}/yaml": object_pages.Yaml,
        f"{_object()}/edit": editing.Edit,
        f"{_object()}/delete": editing.Delete,
        f"{_object('secrets')}/reveal": object_pages.Reveal,
        f"{_object(*revisions.WITH_HISTORY)}/history": object_pages.History,
        f"{_object(*revisions.WITH_HISTORY)}/rollback": object_pages.Rollback,
        f"{_object(*(f'{plural}.apps' for plural in objects.SCALABLE))}/scale": scaling.Scale,
        f"{_object(*(f'{plural}.apps' for plural in objects.RESTARTABLE))}/restart": scaling.Restart,
        f"{_object('pods')}/log": pods.PodLog,
        f"{_object('pods')}/log/download": pods.LogDownload,
        f"{_object('pods')}/terminal": pods.PodTerminal,
        RELEASE: helm.ReleasePage,
        f"{RELEASE}/rollback": helm.ReleaseRollback,
    }
    return [
        re_path(f"^{prefix}/{route}/$", view.as_view(kind=kinds.of(model)))
        for model, prefix in URL_PREFIXES.items()
        for route, view in views.items()
    ]
