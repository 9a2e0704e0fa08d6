from django.contrib import admin

from console.core.admin import ReconciledAdmin

from .models import NotificationChannel


@admin.register(NotificationChannel)
class NotificationChannelAdmin(ReconciledAdmin):
    list_display = ["name", "tenant", "type", "destination", "phase", "last_sent_at"]
    status_fields = ("destination", "last_sent_at")
