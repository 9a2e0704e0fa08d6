"""Authenticates the registry's callers, and decides what each may do with a repository."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from rest_framework.exceptions import AuthenticationFailed

from console.core.auth.authentication import accept
from console.core.models import Token
from console.core.values.token_limits import READ_ONLY
from tenancy.models import ChartGroup, ImageNamespace, Namespace
from tenancy.models.registry import CHARTS, RegistrySpace

from . import pull_secrets

PULL = frozenset({"pull"})
ALL_ACTIONS = frozenset({"pull", "push", "delete"})


@dataclass(frozen=True)
class Rights:
    actions: frozenset[str]
    #: Why the caller may not do more.
    denial_reason: str = ""
    space: RegistrySpace | None = None


class Caller(ABC):
    @property
    @abstractmethod
    def subject(self) -> str:
        """The `sub` claim of the caller's registry tokens, from which the gateway finds the caller again."""

    @abstractmethod
    def may_pull(self, space: RegistrySpace) -> bool: ...

    @abstractmethod
    def may_push(self, space: RegistrySpace) -> bool: ...

    def why_no_push(self, space: RegistrySpace) -> str:
        return f"Only the members of the project '{space.project}' can change {space.prefix}."

    def rights(self, repository: str) -> Rights:
        space = _space_of(repository)
        if not (space and self.may_pull(space)):
            # The same answer whether it does not exist or belongs to someone else, so that names do not leak.
            reason = f"{repository} is in no image namespace or chart group that is open to you."
            return Rights(frozenset(), f"{reason} Paths begin with TENANT/NAME/ or TENANT/{CHARTS}/NAME/.")
        if not self.may_push(space):
            return Rights(PULL, self.why_no_push(space), space)
        if locked := space.lock_holder:
            return Rights(PULL, f"The {locked.noun()} '{locked}' is locked, so {space.prefix} is pull-only.", space)
        return Rights(ALL_ACTIONS, space=space)


@dataclass(frozen=True)
class Person(Caller):
    token: Token

    @property
    def subject(self) -> str:
        return f"token:{self.token.uid}:{self.token.user.name}"

    def may_pull(self, space: RegistrySpace) -> bool:
        return space.is_usable_by(self.token.user)  # not an auditor, since an image may hold a secret

    def may_push(self, space: RegistrySpace) -> bool:
        return space.is_accessible_to(self.token.user, "change")

    def why_no_push(self, space: RegistrySpace) -> str:
        return READ_ONLY if self.token.read_only else super().why_no_push(space)


@dataclass(frozen=True)
class Pods(Caller):
    """The pods of a namespace. They may pull what a viewer of the namespace's project may."""

    namespace: Namespace

    @property
    def subject(self) -> str:
        return f"namespace:{self.namespace.uid}:{self.namespace.pull_epoch}"

    def may_pull(self, space: RegistrySpace) -> bool:
        return self.namespace.project_id in space.project.lineage

    def may_push(self, space: RegistrySpace) -> bool:
        return False


def authenticate(password: str) -> Caller:
    """Returns the caller whose API token or pull secret this is. Raises AuthenticationFailed."""
    if password.startswith(pull_secrets.PREFIX):
        return _pods(pull_secrets.owner(password))
    if not password.startswith(Token.PREFIX):
        raise AuthenticationFailed("Sign in with a Moorage API token as the password. Make one on the Tokens page.")
    return Person(accept(Token.find(password)))


def caller_from_subject(subject: str) -> Caller:
    """Returns the caller that a registry token names, with their current rights. Raises AuthenticationFailed."""
    match subject.split(":"):
        case ["token", uid, _]:
            return Person(accept(Token.objects.select_related("user").filter(pk=uid).first()))
        case ["namespace", uid, epoch]:
            return _pods(Namespace.objects.filter(pk=uid, pull_epoch=int(epoch), deleted_at=None).first())
    raise AuthenticationFailed("This token is for Moorage's own use.")


def _space_of(repository: str) -> RegistrySpace | None:
    tenant, *rest = repository.split("/")
    model, names = (ChartGroup, rest[1:]) if rest[:1] == [CHARTS] else (ImageNamespace, rest)
    if not names:
        return None
    return model.objects.for_display().filter(tenant__name=tenant, name=names[0], deleted_at=None).first()


def _pods(namespace: Namespace | None) -> Pods:
    if namespace is None:
        raise AuthenticationFailed("This pull secret has been replaced, or its namespace is gone.")
    return Pods(namespace)
