"""What a rule says about one object."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from django.utils.text import Truncator, capfirst

from console.core.models import Resource
from console.site.summaries import full_name

from .models import Severity

HEALTH = "health"
MAX_MESSAGE_LENGTH = 500


@dataclass(frozen=True)
class Finding:
    subject: Resource
    reason: str
    #: Follows the subject's name: "is not ready".
    predicate: str
    cause: str
    #: The words of the link, and the page below the subject's that it leads to.
    remedy: str
    remedy_page: str = ""
    severity: Severity = Severity.WARNING
    aspect: str = HEALTH
    #: The seconds for which it must last before it is raised.
    patience: float = 0
    #: It follows from another finding, or cannot be judged just now. It raises no item, and clears none.
    is_muted: bool = False

    @classmethod
    def undecided(cls, subject: Resource, aspect: str = HEALTH) -> Self:
        return cls(subject, "", "", "", "", aspect=aspect, is_muted=True)

    def muted(self, is_muted: bool) -> Self:
        return replace(self, is_muted=True) if is_muted else self

    def names_one_of(self, others: "Iterable[Finding]") -> bool:
        """An owner that fails because of a part says which."""
        words = {word.rstrip(".") for word in re.findall(r"[\w.-]+", self.cause)}
        return any(other.subject.name in words and not other.is_muted for other in others)

    @property
    def identity(self) -> dict[str, object]:
        """The columns that an item gets once."""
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
        """Those of an item that follow its subject while it is open."""
        return {
            "severity": self.severity.value,
            "reason": self.reason,
            "title": f"{capfirst(self.subject.noun())} {full_name(self.subject)} {self.predicate}",
            "message": Truncator(self.cause.partition("\n")[0]).chars(MAX_MESSAGE_LENGTH),
            "remedy": self.remedy,
            "remedy_url": self.subject.url(self.remedy_page),
        }
