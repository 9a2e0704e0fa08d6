"""What an attention check reports: a kind of problem, and its occurrence on one object."""

from dataclasses import dataclass, replace
from typing import Self

from django.utils.text import Truncator, capfirst

from console.core.models import Resource
from console.site.queries import full_name

from .models import Severity

MAX_MESSAGE_LENGTH = 500
CRITICAL = Severity.CRITICAL
#: The usual delays, in seconds. This one outlasts a restart.
RESTART_DELAY = 5
#: A step that is being retried may still succeed.
RETRY_DELAY = 30
#: Kubernetes takes up to 50 s to report a silent node, and its consequences must not be raised first.
CONSEQUENCE_DELAY = 90


@dataclass(frozen=True)
class Alert:
    """A kind of problem: its wording, its severity and its delay."""

    #: A word in CamelCase, such as "NodeNotReady".
    reason: str
    #: The end of the title, after the subject's name: "is not ready".
    predicate: str
    #: The text of the link to the remedy, and its page below the subject's own, such as "edit".
    remedy: str
    page: str = ""
    severity: Severity = Severity.WARNING
    #: A subject has at most one open item for each aspect. It is stored, so renaming it raises open items again.
    aspect: str = "health"
    #: For how many seconds the problem must last before its item is raised.
    delay: float = 0


#: For a muted finding that only keeps an open item open, while the object's health is unknown.
UNKNOWN = Alert("", "", "")


@dataclass(frozen=True)
class Finding:
    """One problem of one object, as it is right now."""

    alert: Alert
    subject: Resource
    cause: str
    #: A muted finding raises no item and clears none. It follows from another finding, or the state is unknown.
    is_muted: bool = False

    @property
    def reason(self) -> str:
        return self.alert.reason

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
            "aspect": self.alert.aspect,
        }

    @property
    def columns(self) -> dict[str, str]:
        """The columns that are kept up to date while the item is open."""
        return {
            "severity": self.alert.severity.value,
            "reason": self.alert.reason,
            "title": f"{capfirst(self.subject.noun())} {full_name(self.subject)} {self.alert.predicate}",
            "message": Truncator(self.cause.partition("\n")[0]).chars(MAX_MESSAGE_LENGTH),
            "remedy": self.alert.remedy,
            "remedy_url": self.subject.url(self.alert.page),
        }
