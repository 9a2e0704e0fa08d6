"""Where a run gets its manifest."""

from clusters.models import Cluster
from console.core.formats import yaml
from console.core.net import downloads
from console.core.outcomes import Failed
from console.core.values.problems import Invalid
from console.core.values.secrets import pack, unpack

from .job import Job
from .manifest import Manifest, build
from .settings import ClusterApiConfig


def known_text(cluster: Cluster, config: ClusterApiConfig) -> str:
    """Empty for a template that has yet to be fetched."""
    return config.deployment_manifest or unpack(cluster.provider_secrets).get(config.configuration_endpoint, "")


def read(job: Job) -> tuple[str, Manifest]:
    text = known_text(job.cluster, job.config) or _fetch(job)
    try:
        return text, build(text, job.config, job.cluster.name, job.cluster.kubernetes_version)
    except Invalid as invalid:
        raise Failed("InvalidManifest", str(invalid)) from None


def keep(job: Job, text: str) -> None:
    """Once a template has been applied it is not fetched again, so a change at its address replaces no machine."""
    url = job.config.configuration_endpoint
    if (packed := pack({url: text} if url else {})) != job.cluster.provider_secrets:
        job.run.write(provider_secrets=packed)


def _fetch(job: Job) -> str:
    url, body = job.config.configuration_endpoint, bytearray()
    trusted = job.cluster.hosted_trusted
    job.run.call(lambda: downloads.download(url, body.extend, most_bytes=yaml.MAX_BYTES, trusted=trusted))
    try:
        return body.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failed("InvalidManifest", "The template is not text in UTF-8.") from None
