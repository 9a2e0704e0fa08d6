"""Registers the kinds of this app."""

from .auth.pages import ResetTwoFactor
from .auth.sso.api import IdentityProviderViewSet
from .auth.sso.forms import IdentityProviderForm
from .kinds import Kind, Panel, register
from .models import IdentityProvider, Tenant, Token, User
from .people.api import TenantViewSet, TokenViewSet, UserViewSet
from .people.forms import TenantForm, TokenForm, UserForm
from .people.pages import CreateToken, RotateToken

register(
    Kind(
        Token,
        TokenViewSet,
        form=lambda token: TokenForm,
        icon="key",
        about="A token lets a program use the API with your rights, or with a part of them.",
        columns=("User", "Description", "Rights", "Expires", "Last used"),
        create_page=CreateToken,
        actions="core/token/actions.html",
        pages={"rotate": RotateToken},
        panels=[Panel("core/token/details.html")],
    )
)
register(
    Kind(
        User,
        UserViewSet,
        form=lambda user: UserForm,
        icon="users",
        about="The people who sign in. Administrators manage their own tenant.",
        columns=("Display name", "Role", "Signs in with", "Last signed in"),
        actions="core/user/actions.html",
        pages={"resettwofactor": ResetTwoFactor},
        panels=[Panel("core/user/details.html")],
    )
)
register(
    Kind(
        Tenant,
        TenantViewSet,
        form=lambda tenant: TenantForm,
        icon="building",
        about="A tenant has its own clusters, templates and users, and sees nothing of another's.",
        columns=("Display name", "Created"),
        panels=[Panel("core/tenant/details.html")],
    )
)
register(
    Kind(
        IdentityProvider,
        IdentityProviderViewSet,
        form=lambda provider: IdentityProviderForm,
        icon="id-badge-2",
        about="Single sign-on with OpenID Connect. The groups that it reports can be given roles.",
        columns=("Display name", "Issuer"),
        panels=[Panel("core/identityprovider/details.html")],
    )
)
