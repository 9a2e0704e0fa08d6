from .api.people import TenantViewSet, TokenViewSet, UserViewSet
from .forms.people import TenantForm, TokenForm, UserForm
from .kinds import Kind, Panel, register
from .models import Tenant, Token, User
from .pages.tokens import CreateToken

register(
    Kind(
        Token,
        TokenViewSet,
        form=lambda token: TokenForm,
        icon="key",
        about="A token lets a program use the API with your rights, or with a part of them.",
        columns=("User", "Description", "Rights", "Expires", "Last used"),
        menu=("Access", 30),
        create_page=CreateToken,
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
        columns=("Display name", "Role", "Last signed in"),
        menu=("Access", 31),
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
        menu=("Access", 32),
        panels=[Panel("core/tenant/details.html")],
    )
)
