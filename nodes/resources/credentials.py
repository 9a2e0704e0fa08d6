from console.core.kinds import Kind, Panel, register
from nodes.api import credentials as api
from nodes.forms import credentials as forms
from nodes.models import CloudCredential
from nodes.pages import configured as pages

register(
    Kind(
        CloudCredential,
        api.CloudCredentialViewSet,
        form=lambda credential: forms.CloudCredentialForm,
        icon="shield-lock",
        about="A credential is a cloud's key or an SSH key, stored once and encrypted. Templates and hosts use it.",
        columns=("Driver", "Description"),
        menu=("Machines", 21),
        create_page=pages.CreateWithDriver,
        actions="nodes/cloudcredential/actions.html",
        pages={"edit": pages.EditCredential, "test": pages.TestCredential, "choices": pages.Choices},
        panels=[Panel("nodes/configured.html", pages.credential_details)],
    )
)
