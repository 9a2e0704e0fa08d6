from django.contrib import admin
from django.urls import include, path, re_path
from django.views.generic import RedirectView

from clusters import registry
from clusters.pki import console_keys
from console.core.api.errors import no_such_route
from console.core.api.reference import ReferenceView, SchemaView
from console.core.audit.pages import AuditDownload, AuditPage
from console.core.auth import signin
from console.core.auth.pages import account_routes
from console.core.ops import health
from console.core.ops.replicas.pages import ReplicasPage
from console.core.routes import api_routes, page_routes
from console.site import routes as site
from console.site.apply import routes as apply
from console.site.browser import routes as browser
from console.site.overview.pages import home
from console.site.server import metrics
from console.site.wizard.views import ClusterWizard
from console.site.workloads import routes as workloads
from tenancy.api.portal import PortalView, UsageView
from tenancy.pages.usage import UsagePage
from tenancy.registry import token_service

from .core.pages.base import with_inline_styles

admin.site.site_header = admin.site.site_title = "Moorage admin"
admin.site.has_permission = signin.may_open_admin  # type: ignore[method-assign]
admin.site.login = signin.admin_sign_in  # type: ignore[method-assign]

handler500 = "console.core.api.errors.server_error"

api = [
    path("schema/", SchemaView.as_view(), name="api-schema"),
    path("docs/", with_inline_styles(ReferenceView.as_view()), name="api-docs"),
    path("portal/", PortalView.as_view()),
    path("usage/", UsageView.as_view()),
    *site.api_routes(),
    *apply.api_routes(),
    *workloads.api_routes(),
    *api_routes(),
    re_path(r"", no_such_route),
]

urlpatterns = [
    path("", home, name="overview"),
    path("favicon.ico", RedirectView.as_view(url="/static/moorage/logo.svg")),
    path("ca.crt", console_keys.download),
    path(registry.TOKEN_PATH.lstrip("/"), token_service.issue),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", metrics.serve),
    path("accounts/", include(account_routes())),
    path("admin/password_change/", RedirectView.as_view(pattern_name="account_change_password")),
    path("admin/", admin.site.urls),
    path("api/v1/", include(api)),
    path("audit/", AuditPage.as_view()),
    path("audit/export/<extension>/", AuditDownload.as_view()),
    path("clusters/_new/", ClusterWizard.as_view()),
    path("controlplanes/", ReplicasPage.as_view()),
    path("projects/_usage/", UsagePage.as_view()),
    *site.page_routes(),
    *apply.page_routes(),
    *browser.page_routes(),
    *page_routes(),
]
