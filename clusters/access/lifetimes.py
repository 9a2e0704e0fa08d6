"""How long a direct kubeconfig lasts: as long as requested, but no longer than the API token that requested it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.utils import timezone

from console.core.models import User

DEFAULT_DAYS = 365
MAX_DAYS = 3650
#: Kubernetes issues nothing shorter. The binding is still removed when the API token expires.
MIN_DURATION = timedelta(minutes=10)
# Signers backdate a certificate by a few minutes, which must not be reported as a shorter lifetime.
TOLERANCE = timedelta(hours=1)


@dataclass(frozen=True)
class Lifetime:
    days: int
    token_end: datetime | None

    @classmethod
    def of(cls, user: User, days: int) -> "Lifetime":
        return cls(days, user.limits.expires_at)

    @property
    def duration(self) -> timedelta:
        """The duration to request from the cluster."""
        requested = timedelta(days=self.days)
        return max(min(requested, self.token_end - timezone.now()), MIN_DURATION) if self.token_end else requested

    def end(self, issued_end: datetime) -> datetime:
        return min(issued_end, self.token_end or issued_end)

    def early_expiry_notice(self, issued_end: datetime) -> str:
        """Return why the kubeconfig expires sooner than requested, or "" if it does not."""
        end, now = self.end(issued_end), timezone.now()
        until = f"it expires on {end:%Y-%m-%d %H:%M} UTC."
        if issued_end < now + self.duration - TOLERANCE:
            return f"The cluster allows less than the {self.days} days that were asked for: {until}"
        if end < now + timedelta(days=self.days) - TOLERANCE:
            return f"It cannot outlive the API token that took it: {until}"
        return ""
