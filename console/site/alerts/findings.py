"""The result of an attention check."""

from dataclasses import dataclass, replace
from typing import Self

from django.utils.text import Truncator, capfirst

from console.core.models import Resource
from console.site.queries import full_name

from .models import Severity

HEALTH = "health"
MAX_MESSAGE_LENGTH = 500
#: The usual delays, in seconds. This one outlasts a restart.
RESTART_DELAY = 5
#: A step that is being retried may still succeed.
RETRY_DELAY = 30
#: Kubernetes takes up to 50 s to report a silent node, and its consequences must not be raised first.
CONSEQUENCE_DELAY = 90


@dataclass(frozen=True)
class Finding:
    """One problem of one object, as it is right now."""

    subject: Resource
    #: A word in CamelCase, such as "NodeNotReady".
    reason: str
    #: The end of the title, after the subject's name: "is not ready".
    predicate: str
    cause: str
    #: The text of the link to the remedy, and its page below the subject's own, such as "edit".
    remedy: str
    remedy_page: str = ""
    severity: Severity = Severity.WARNING
    #: A subject has at most one open item for each aspect. It is stored, so renaming it raises open items again.
    aspect: str = HEALTH
    #: For how many seconds the problem must last before its item is raised.
    delay: float = 0
    #: A muted finding raises no item and clears none. It follows from another finding, or the state is unknown.
    is_muted: bool = False

    @classmethod
    def unknown(cls, subject: Resource, aspect: str = HEALTH) -> Self:
        """Returns a finding that only keeps an open item open."""
        return cls(subject, "", "", "", "", aspect=aspect, is_muted=True)

    def muted_if(self, condition: bool) -> Self:
        return replace(self, is_muted=True) if condition else self

    @property
    def fixed_columns(self) -> dict[str, object]:
        """The columns that are set when the item is created."""
        subject = self.subject
        return {
            "tenant": subject.owning_tenant,
            "subject_kind": subject.kind,
            "subject_uid": subject.pk,
            "subject_name": subject.name,
            "parent_name": subject.parent_name,
            "subject_url": subject.url(),
            "aspect": self.aspect,
        }

    @property
    def columns(self) -> dict[str, str]:
        """The columns that are kept up to date while the item is open."""
        return {
            "severity": self.severity.value,
            "reason": self.reason,
            "title": f"{capfirst(self.subject.noun())} {full_name(self.subject)} {self.predicate}",
            "message": Truncator(self.cause.partition("\n")[0]).chars(MAX_MESSAGE_LENGTH),
            "remedy": self.remedy,
            "remedy_url": self.subject.url(self.remedy_page),
        }
