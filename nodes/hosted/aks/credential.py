"""An Azure service principal."""

from typing import Annotated

from pydantic import Field

from console.core.values.nested import Settings, Trait
from nodes.drivers.cloud.settings import TOKEN, Endpoint, matching

GUID = matching(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "Enter an ID such as 3f2a1c9e-0b7d-4e55-9a10-6c8d2e4f7b31."
)
DIRECTORY = matching(r"[a-z0-9][-a-z0-9.]{0,252}", "Enter the directory's ID or its domain.")


class AzureCredential(Settings):
    tenant_id: Annotated[str, DIRECTORY] = Field(min_length=1, title="Directory (tenant) ID")
    client_id: Annotated[str, GUID] = Field(min_length=1, title="Application (client) ID")
    client_secret: Annotated[str, TOKEN, Trait.SECRET] = Field(
        min_length=1,
        title="Client secret",
        description="Its value, not its ID. The application needs the role Contributor on the resource group.",
    )
    endpoint: Endpoint = Field("", title="API endpoint", description="By default, https://management.azure.com.")
    token_endpoint: Endpoint = Field(
        "", title="Sign-in endpoint", description="By default, https://login.microsoftonline.com."
    )

    @property
    def identity(self) -> str:
        return f"the application {self.client_id}"
