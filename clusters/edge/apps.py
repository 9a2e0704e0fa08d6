from django.apps import AppConfig


class EdgeConfig(AppConfig):
    name = "clusters.edge"
