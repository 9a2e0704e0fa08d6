from django.apps import AppConfig


class SiteConfig(AppConfig):
    name = "console.site"
