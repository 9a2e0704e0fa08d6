"""A private CNCF Distribution registry that listens only on a unix socket. The web process proxies to it."""

import json
import os
import socket
import sys
import time
from pathlib import Path
from typing import Any

from django.utils.crypto import salted_hmac

from clusters import registry
from clusters.pki import console_keys
from console.environment import Environment, private_folder

from .children import Child, redirect_output

START_SECONDS = 10


class PrivateRegistry:
    name = "registry"

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.folder, self.socket = registry.data_folder(environment), registry.socket_path(environment)
        self.log = environment.home / "registry.log"
        self.child = Child(self.name, self._serve, environment.run_folder)

    @property
    def is_wanted(self) -> bool:
        current = registry.current()
        return bool(current and current.is_private)

    def is_up(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self.socket)) == 0

    def await_start(self) -> None:
        """Wait for the registry. A failure is only reported, since clusters can be managed without it."""
        deadline = time.monotonic() + START_SECONDS
        while not self.is_up():
            if time.monotonic() > deadline or not self.child.is_alive:
                remedy = f"{self.log} says why; MOORAGE_REGISTRY_URL=none turns it off."
                print(f"moorage: The registry did not start. {remedy}", file=sys.stderr, flush=True)
                return
            time.sleep(0.02)

    def write_settings(self, signer_certificate: str) -> Path:
        bundle, path = (private_folder(self.folder) / name for name in ("tokens.crt", "config.yml"))
        bundle.write_text(signer_certificate)
        path.write_text(json.dumps(self._settings(bundle), indent=2, ensure_ascii=False))  # JSON is YAML
        return path

    def _settings(self, bundle: Path) -> dict[str, Any]:
        # With autoredirect the realm is at the host that the client used, which for local hosts is their bridge.
        auth = registry.token_settings(self.environment, registry.PRIVATE_SERVICE, bundle) | {"autoredirect": True}
        return {
            "version": "0.1",
            "log": {"level": "error", "accesslog": {"disabled": True}},
            # No cache: it would go on serving what a deletion took off the disk.
            "storage": {"filesystem": {"rootdirectory": str(self.folder)}, "delete": {"enabled": True}},
            "http": {
                "net": "unix",
                "addr": str(self.socket),
                "relativeurls": True,
                "secret": salted_hmac("moorage.registry.uploads", "", algorithm="sha256").hexdigest(),
            },
            "auth": {"token": auth},
        }

    def _serve(self) -> None:
        redirect_output(self.log)
        program = str(self.environment.registry_program)
        settings = self.write_settings(console_keys.signer().certificate)
        # Version 3 would otherwise send traces to a collector on loopback.
        os.execve(program, [program, "serve", str(settings)], {"OTEL_TRACES_EXPORTER": "none"})
