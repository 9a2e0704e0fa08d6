from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser
from django.db import ProgrammingError

from clusters import registry
from clusters.pki import console_keys
from console.core.formats import yaml
from console.environment import StartupError, command_name

BUNDLE = Path("/etc/docker/registry/moorage-tokens.crt")


class Command(BaseCommand):
    help = "Print the settings and the certificate that an external CNCF Distribution needs to take Moorage's tokens."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--certificate", action="store_true", help="print only the certificate")

    def handle(self, *args: Any, **options: Any) -> None:
        if not settings.MOORAGE.tls.url:
            raise StartupError("The token service has no TLS address. Set MOORAGE_TLS_PORT.")
        try:
            certificate = console_keys.signer().certificate
        except ProgrammingError:
            raise StartupError(f"This console has not been set up. Run `{command_name()} up` first.") from None
        if options["certificate"]:
            return self.stdout.write(certificate)
        auth = registry.token_settings(settings.MOORAGE, registry.EXTERNAL_SERVICE, BUNDLE)
        self.stdout.write("# Merge this into the registry's config.yml. It replaces any other `auth`.")
        self.stdout.write(yaml.dump({"auth": {"token": auth}, "storage": {"delete": {"enabled": True}}}))
        self.stdout.write(f"\n# Save this as {BUNDLE}. With --certificate it is printed alone.\n{certificate}")
