"""The web process in a thread, and real registries beside it. Tests do the worker's job themselves."""

import ssl
import subprocess
import threading
from contextlib import ExitStack
from dataclasses import replace

import httpx2 as httpx
from django.conf import settings

from clusters import registry
from clusters.pki import certificates, console_keys
from console.embedded.registry import PrivateRegistry
from console.environment import Environment, private_folder
from console.site.server.web import Web
from tests.support import oci
from tests.support.waiting import eventually, free_port


class Site(ExitStack):
    def __init__(self, folder, monkeypatch):
        super().__init__()
        self.folder, self.monkeypatch = folder, monkeypatch

    def configure(self, **variables):
        """As an operator would, with MOORAGE_ left off each name."""
        for name, value in {"PORT": free_port(), "TLS_PORT": free_port(), **variables}.items():
            self.monkeypatch.setenv(f"MOORAGE_{name}", str(value))
        self.monkeypatch.setattr(settings, "MOORAGE", replace(Environment.read(), home=self.folder / "home"))
        return self

    def serve(self):
        web = Web(settings.MOORAGE)
        thread = threading.Thread(target=web.run)
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, web, "should_exit", True)
        eventually(lambda: web.started)
        return self

    def start_private_registry(self):
        private = PrivateRegistry(settings.MOORAGE)
        private_folder(settings.MOORAGE.run_folder)
        self.registry_process = self.run_registry(private.write_settings(console_keys.signer().certificate))
        eventually(private.is_up)
        return self

    def run_registry(self, config):
        process = subprocess.Popen([oci.require_registry(), "serve", config], env={})
        self.callback(process.wait)
        self.callback(process.terminate)
        return process

    @property
    def name(self):
        return registry.current().name

    def workstation(self, person=None):
        authorities = "".join([console_keys.trust_anchor(), *console_keys.registry_anchors()])
        return oci.Workstation(self.folder, authorities, self.name, person and person.token.secret)

    def https(self, url=None, authority=None):
        context = ssl.create_default_context(cadata=authority or console_keys.trust_anchor())
        client = httpx.Client(base_url=url or settings.MOORAGE.tls.url, verify=context, trust_env=False, timeout=30)
        return self.enter_context(client)


def write_certificate(folder, name):
    """For loopback, from an authority of its own. Returns the paths of the chain and the key, and the authority."""
    authority = certificates.new_authority(name)
    pair = certificates.issue(authority, certificates.Request(name, names=("127.0.0.1", "localhost"), client=False))
    chain, key = folder / f"{name}.crt", folder / f"{name}.key"
    chain.write_text(pair.certificate + authority.certificate)
    key.write_text(pair.key)
    return chain, key, authority.certificate
