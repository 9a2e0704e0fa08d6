from django.apps import AppConfig


class SitesConfig(AppConfig):
    name = "nodes.sites"
    label = "inventory"  # Django's own is `sites`
