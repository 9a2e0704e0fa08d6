from console.core.api.serializers import Flag, Number, ReconciledStatus, ResourceSerializer, TenantSpec, Text, TextList
from console.core.api.views import Creatable, ReconciledViewSet
from console.core.models import IdentityProvider


class IdentityProviderSpec(TenantSpec):
    displayName = Text(source="display_name")
    enabled = Flag(source="is_active")
    issuer = Text(help_text="Exactly as the provider states it.")
    clientID = Text(source="client_id")
    clientSecret = Text(source="client_secret", write_only=True)
    caCertificate = Text(source="ca_certificate", help_text="A private CA's certificate, in PEM.")
    scopes = TextList(help_text="openid, profile and email by default.")
    usernameClaim = Text(source="username_claim", help_text="preferred_username by default.")
    usernamePrefix = Text(source="username_prefix")
    groupsClaim = Text(source="groups_claim", help_text="groups by default. Dots lead into a nested claim.")
    allowedGroups = TextList(source="allowed_groups", help_text="Members of these groups can sign in.")
    allowedDomains = TextList(
        source="allowed_domains", help_text="Users with a verified email address in these domains can sign in."
    )
    allowEveryone = Flag(
        source="allow_everyone",
        help_text="Lets every user of the provider sign in, instead of allowedGroups and allowedDomains.",
    )
    groupDays = Number(source="group_days", help_text="How long groups last after a sign-in; 30 by default.")


class IdentityProviderStatus(ReconciledStatus):
    redirectURI = Text(source="redirect_uri", help_text="To register with the provider.")


class IdentityProviderSerializer(ResourceSerializer):
    spec = IdentityProviderSpec(source="*")
    status = IdentityProviderStatus(source="*", read_only=True)


class IdentityProviderViewSet(Creatable, ReconciledViewSet):
    model = IdentityProvider
    serializer_class = IdentityProviderSerializer
