"""Rules that both admission and the reconciler apply, since a template is known only once it is fetched."""

from console.core.values.problems import Problem

from . import versions
from .manifest import Manifest
from .notes import Notes
from .settings import ClusterApiConfig


def obstacles(manifest: Manifest, config: ClusterApiConfig, notes: Notes) -> list[Problem]:
    if notes.identity and manifest.identity != notes.identity:
        message = f"This is {notes.identity}, and cannot become {manifest.identity}."
        return [Problem(config.source, message)]
    obstacle = versions.obstacle(notes.version, manifest.version)
    return [Problem("kubernetes_version", obstacle)] if obstacle else []
