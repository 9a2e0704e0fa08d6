"""Reads Rancher's users, and tells whom a role binding names."""

from dataclasses import dataclass, field
from typing import Any

from console.core.formats.yaml_reader import Item
from console.core.models import IdentityProvider, User
from console.core.resource.lookup import Scope
from console.core.values import names
from console.core.values.problems import Invalid, Problem
from console.site.apply.documents import Document, new_manifest
from console.site.apply.naming import to_dns_label

from .export import Export, name_of, pairs, position, text, texts
from .marks import RANCHER_ID, merged_metadata, own_metadata

#: Their principals hold the `sub` claim and the names in the groups claim, which are what Moorage goes by.
OIDC_PROVIDERS = ("oidc", "genericoidc", "keycloakoidc", "cognito")
USER_KEYS = (
    *("apiVersion", "kind", "metadata", "spec", "status", "displayName", "description", "username"),
    *("password", "mustChangePassword", "principalIds", "me", "enabled"),
)


@dataclass(eq=False)
class UserDocument(Document):
    #: The stored user that this one was found to be.
    match: User | None = None

    def desired(self, current: Any) -> dict[str, Any]:
        """Of a stored user, it changes only what cannot give anyone more access than an administrator did."""
        if current != self.match:
            raise Invalid(Problem("metadata.name", "This user was changed meanwhile. Apply the file again."))
        spec = self.data["spec"]
        if current:
            has_no_sign_in = not (current.identity_provider_id or current.has_usable_password())
            kept = ("enabled", "identityProviderName", "subject") if has_no_sign_in else ("enabled",)
            spec = {key: value for key, value in spec.items() if key in kept}
        return self.data | {"metadata": merged_metadata(self.data["metadata"], current), "spec": spec}


@dataclass
class People:
    documents: list[Document] = field(default_factory=list)
    #: The name here for each of Rancher's user IDs and principals.
    names: dict[str, str] = field(default_factory=dict)
    #: The IDs and principals of Rancher's own service accounts.
    system: set[str] = field(default_factory=set)
    #: The provider here for each of Rancher's that has the same issuer.
    providers: dict[str, IdentityProvider] = field(default_factory=dict)
    #: A tenant's providers share their group names, so a second one would let other people in.
    has_one_provider: bool = False

    def group(self, principal: str) -> str:
        """Returns the group's name here, or "" if it has no equal."""
        provider, _, name = principal.partition("_group://")
        return name if provider in self.providers and self.has_one_provider else ""


def read(export: Export, scope: Scope) -> People:
    stored = list(scope.rows().filter(tenant=scope.tenant))
    providers = list(IdentityProvider.objects.filter(tenant=scope.tenant, deleted_at=None))
    people = People(providers=_match_providers(export, providers), has_one_provider=len(providers) == 1)
    by_id = {user.annotations[RANCHER_ID]: user for user in stored if RANCHER_ID in user.annotations}
    by_subject = {(user.identity_provider_id, user.subject): user for user in stored if user.subject}
    people.names = {rancher_id: user.name for rancher_id, user in by_id.items()}
    unrelated = {user.name for user in stored if RANCHER_ID not in user.annotations}
    logins = _logins(export)
    wanted = {name_of(item): _wanted_name(item, logins) for item in export["User"]}
    taken = set(User.objects.filter(name__in=wanted.values()).values_list("name", flat=True))
    # A local user signs in by name, and so has the first claim to it.
    for item in sorted(export["User"], key=lambda item: not text(item, "username")):
        rancher_id, principals = name_of(item), texts(item, "principalIds")
        if any(principal.startswith("system:") for principal in principals):
            people.system |= {rancher_id, *principals}
            continue
        provider, subject = _identity(principals, people)
        match = (provider and by_subject.get((provider.pk, subject))) or by_id.get(rancher_id)
        name = match.name if match else wanted[rancher_id]
        if not match and name in unrelated:
            reason = (
                "Left out with their roles, since a user here has this name and may be someone else. If they are the "
                f"same, give that user the annotation {RANCHER_ID} with this ID, and apply the file again."
            )
            export.note(position(item, "metadata.name"), f"User {name} ({rancher_id})", reason)
            continue
        if not match and name in taken and rancher_id not in people.names:
            name = f"{name[:80]}-{to_dns_label(rancher_id)}"
        if match is None and rancher_id in people.names:
            name = people.names[rancher_id]  # it is in the file twice, which the batch reports
        taken.add(name)
        people.names |= dict.fromkeys((rancher_id, *principals), name)
        identity = {"identityProviderName": provider.name, "subject": subject} if provider else {}
        people.documents.append(_document(item, name, identity, match, export))
    return people


def _document(item: Item, name: str, identity: dict[str, str], match: User | None, export: Export) -> UserDocument:
    export.check_keys(item, "", USER_KEYS)
    spec = {"displayName": text(item, "displayName")[:200], **identity}
    is_enabled = export.flag(item, "enabled", default=True)
    if not is_enabled:
        spec["enabled"] = "false"
    username, subject = text(item, "username"), f"User {name}"
    if not match and username and username.lower() != name:
        export.note(position(item, "username"), subject, "This is their name here. Theirs is taken, or is not valid.")
    if is_enabled and not identity and not (match and (match.identity_provider_id or match.has_usable_password())):
        if username:
            export.note(position(item, "username"), subject, "Passwords are not carried over. Set one for them.")
        else:
            reason = "They cannot sign in until you give them a password, or an identity provider and their subject."
            export.note(position(item, "principalIds"), subject, reason)
    metadata = {"name": name, **own_metadata(item, name_of(item), text(item, "description"))}
    positions = {"": position(item, "metadata.name"), "spec.enabled": position(item, "enabled")}
    return UserDocument(User, new_manifest(metadata, spec), item, positions, match=match)


def _match_providers(export: Export, providers: list[IdentityProvider]) -> dict[str, IdentityProvider]:
    matched = {}
    for item in export["AuthConfig"]:
        kind, issuer = name_of(item), text(item, "issuer").rstrip("/")
        if kind == "local" or not export.flag(item, "enabled"):
            continue
        same = [provider for provider in providers if provider.issuer.rstrip("/") == issuer]
        if kind not in OIDC_PROVIDERS:
            reason = "Its IDs are not those of OpenID Connect, so its users are not linked and its groups get no role."
            export.note(position(item, "metadata.name"), f"AuthConfig {kind}", reason)
        elif len(same) == 1:
            matched[kind] = same[0]
        else:
            reason = "Its users and groups need exactly one identity provider here with this issuer. Then apply again."
            export.note(position(item, "issuer"), f"AuthConfig {kind}", reason)
    return matched


def _identity(principals: list[str], people: People) -> tuple[IdentityProvider | None, str]:
    for principal in principals:
        kind, _, subject = principal.partition("_user://")
        if subject and kind in people.providers:
            return people.providers[kind], subject
    return None, ""


def _logins(export: Export) -> dict[str, str]:
    """Returns the name that each user has at their provider. Only a UserAttribute holds it."""
    return {
        name_of(item): login
        for item in export["UserAttribute"]
        for provider, extra in pairs(item, "ExtraByProvider").items()
        for login in texts(extra, "username")[:1]
        if provider != "local"
    }


def _wanted_name(item: Item, logins: dict[str, str]) -> str:
    given = (text(item, "username") or logins.get(name_of(item)) or text(item, "displayName")).lower()
    return given if names.is_user_name(given) else to_dns_label(given) or to_dns_label(name_of(item))
