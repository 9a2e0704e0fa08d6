import os

from celery import Celery

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")  # the management command has run them

app = Celery("moorage")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.task_default_queue = "moorage"
