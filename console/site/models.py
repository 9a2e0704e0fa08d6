"""Django finds an app's models here. Each lives with its feature."""

from .attention.models import AttentionItem
from .charts.models import UsageSample
from .notifications.models import Notice, NotificationChannel

__all__ = ["AttentionItem", "Notice", "NotificationChannel", "UsageSample"]
