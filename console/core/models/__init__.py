from .audit import AuditEntry
from .backups import ConsoleBackup
from .events import Event, LogLine
from .idempotency import PendingCall, Submission
from .people import ADMINISTRATORS, Tenant, TenantResource, User
from .providers import IdentityProvider
from .replicas import ControlPlane
from .resource import DEFAULT_TENANT, NOTHING, Change, Reconciled, Resource, ResourceQuerySet, Verb
from .roles import GivesRoles, Role
from .tokens import Bearer, Token

__all__ = [
    "ADMINISTRATORS",
    "DEFAULT_TENANT",
    "NOTHING",
    "AuditEntry",
    "Bearer",
    "Change",
    "ConsoleBackup",
    "ControlPlane",
    "Event",
    "GivesRoles",
    "IdentityProvider",
    "LogLine",
    "PendingCall",
    "Reconciled",
    "Resource",
    "ResourceQuerySet",
    "Role",
    "Submission",
    "Tenant",
    "TenantResource",
    "Token",
    "User",
    "Verb",
]
