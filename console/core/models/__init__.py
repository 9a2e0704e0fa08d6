from .audit import AuditEntry
from .events import Event, LogLine
from .people import ADMINISTRATORS, Tenant, TenantResource, Token, User
from .providers import IdentityProvider
from .resource import DEFAULT_TENANT, NOTHING, Change, Reconciled, Resource, ResourceQuerySet, Verb

__all__ = [
    "ADMINISTRATORS",
    "DEFAULT_TENANT",
    "NOTHING",
    "AuditEntry",
    "Change",
    "Event",
    "IdentityProvider",
    "LogLine",
    "Reconciled",
    "Resource",
    "ResourceQuerySet",
    "Tenant",
    "TenantResource",
    "Token",
    "User",
    "Verb",
]
