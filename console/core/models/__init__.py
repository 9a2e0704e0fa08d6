from .audit import AuditEntry
from .events import Event, LogLine
from .people import Tenant, TenantResource, Token, User
from .resource import DEFAULT_TENANT, NOTHING, Change, Reconciled, Resource, ResourceQuerySet, Verb

__all__ = [
    "DEFAULT_TENANT",
    "NOTHING",
    "AuditEntry",
    "Change",
    "Event",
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
