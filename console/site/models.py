"""Django finds an app's models here. Each lives with its feature."""

from .alerts.models import AttentionItem
from .alerts.notifications.models import Notice, NotificationChannel
from .usage.models import UsageSample

__all__ = ["AttentionItem", "Notice", "NotificationChannel", "UsageSample"]
