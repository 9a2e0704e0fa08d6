"""How long a direct kubeconfig lasts: as long as was asked, and no longer than the API token that takes it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from console.core.models import User

DEFAULT_DAYS, MAX_DAYS = 365, 3650
#: Kubernetes issues nothing shorter. The binding still goes when the token ends.
MIN_DURATION = timedelta(minutes=10)
# Signers date a certificate a few minutes back, which is no cap.
SLACK = timedelta(hours=1)


@dataclass(frozen=True)
class Lifetime:
    days: int
    token_end: datetime | None

    @classmethod
    def of(cls, user: User, days: int) -> "Lifetime":
        return cls(days, user.limits.expires_at)

    @property
    def duration(self) -> timedelta:
        """What to ask the cluster for."""
        asked = timedelta(days=self.days)
        return max(min(asked, self.token_end - timezone.now()), MIN_DURATION) if self.token_end else asked

    def end(self, issued_end: datetime) -> datetime:
        return min(issued_end, self.token_end or issued_end)

    def shortfall(self, issued_end: datetime) -> str:
        """Says why it ends sooner than was asked, if it does."""
        end, now = self.end(issued_end), timezone.now()
        until = f"it expires on {end:%Y-%m-%d %H:%M} UTC."
        if issued_end < now + self.duration - SLACK:
            return f"The cluster allows less than the {self.days} days that were asked for: {until}"
        if end < now + timedelta(days=self.days) - SLACK:
            return f"It cannot outlive the API token that took it: {until}"
        return ""
