"""The shell commands that the page of an image namespace or a chart group offers for copying."""

import shlex
from dataclasses import dataclass

from django.conf import settings

from clusters.registry import Registry
from console.core.models import User
from tenancy.models.registry import ChartGroup, RegistrySpace

from .contents import Repository

CA_FILE = "moorage-ca.crt"


@dataclass(frozen=True)
class Step:
    key: str
    title: str
    command: str
    hint: str = ""


def steps(registry: Registry, space: RegistrySpace, user: User, example: Repository | None) -> list[Step]:
    path = f"{registry.name}/{space.prefix}"
    is_charts = isinstance(space, ChartGroup)
    sign_in = f"login {registry.name} --username {shlex.quote(user.name)} --password-stdin"
    if is_charts:
        sign_in, push = f"helm registry {sign_in}", f"helm push app-1.0.0.tgz oci://{path}"
        pulled = f"oci://{example.path} --version {example.tags[0]}" if example else f"oci://{path}/app --version 1.0.0"
        uses = [Step("pull", "Pull", f"helm pull {pulled}"), Step("install", "Install", f"helm install app {pulled}")]
    else:
        sign_in, push = f"docker {sign_in}", f"docker tag app {path}/app:1.0\ndocker push {path}/app:1.0"
        pulled = f"{example.path}:{example.tags[0]}" if example else f"{path}/app:1.0"
        in_pods = "The namespaces of this project, and of those above it, have the pull secret."
        uses = [
            Step("pull", "Pull", f"docker pull {pulled}"),
            Step("run", "Run", f"kubectl create deployment app --image={pulled}", in_pods),
        ]
    if space.is_accessible_to(user, "change") and not space.is_pull_only:
        uses.insert(0, Step("push", "Push", push))
    return [*_trust_steps(registry, is_charts), Step("login", "Sign in", f'echo "$TOKEN" | {sign_in}'), *uses]


def _trust_steps(registry: Registry, is_charts: bool) -> list[Step]:
    """Clients must trust the console's CA even with an external registry, since they get their tokens here."""
    environment = settings.MOORAGE
    if environment.tls.certificate:
        return []
    fetch = f"curl -fsSo {CA_FILE} {environment.url}/ca.crt"
    if environment.url == environment.tls.url:  # curl cannot verify it yet
        fetch = f"# Save {environment.url}/ca.crt from this browser as {CA_FILE}"
    variable = f'export SSL_CERT_FILE="$PWD/{CA_FILE}"'
    if is_charts:
        return [Step("trust", "Trust the console's certificate", f"{fetch}\n{variable}")]
    command = f"{fetch}\nsudo install -Dm644 {CA_FILE} /etc/docker/certs.d/{registry.name}/{CA_FILE}"
    return [Step("trust", "Trust the console's certificate", command, f"For crane, run `{variable}` instead.")]
