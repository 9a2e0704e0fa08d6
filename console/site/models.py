"""Re-exports the app's models for Django. Each is defined in its feature's folder."""

from .alerts.models import AttentionItem
from .alerts.notifications.models import Notice, NotificationChannel
from .apply.sets.models import SetMember
from .usage.models import UsageSample

__all__ = ["AttentionItem", "Notice", "NotificationChannel", "SetMember", "UsageSample"]
