"""Fetches what tests and benchmarks need."""

import asyncio
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from console.core.programs import conda, sandbox
from console.embedded import postgres, valkey
from console.environment import Environment, private_folder
from nodes.binaries.conda_forge import VERSIONS
from nodes.binaries.releases import Release
from nodes.drivers.local import privilege
from nodes.drivers.local.hostctl import image
from tests.support import first_release, nginx, oci, plugin_build, seaweedfs, service


def chromium():
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, ("chromium", "google-chrome"))), None)


def fetch(*, lab, browser=False, versions=VERSIONS[:1]):
    with tempfile.TemporaryDirectory() as home:
        environment = replace(Environment.read(), home=Path(home))
        private_folder(environment.run_folder)
        postgres.Postgres(environment).prepare()
        valkey.Valkey(environment).prepare()
        if not lab:
            return
        for release in map(Release, versions):
            for package in (*release.packages, release.binary("kubectl").package):
                if not conda.is_installed(package.folder(environment.cache)):
                    print(f"Fetching {package.name} {package.version} ...", flush=True)
                    package.fetch(environment.cache)
        for program in oci.PACKAGES:
            oci.binary(program)
        nginx.binary()
        if privilege.has_privilege() and shutil.which("apt-get"):
            missing = list(privilege.missing_packages(route_out=True))
            if browser and not chromium():
                missing.append("chromium")
            if not environment.registry_program:
                missing.append("docker-registry")
            _install(missing)
            if not image.location(environment.cache).exists():
                print("Building the host image ...", flush=True)
                asyncio.run(privilege.hostctl(environment, "build_image"))


def fetch_for_plugins():
    sandbox.fetch(Environment.read().cache)
    plugin_build.binary()


def fetch_for_long_tests():
    seaweedfs.binary()
    service.wheels()
    first_release.fetch()


def _install(packages):
    if packages:
        print(f"Installing {', '.join(packages)} ...", flush=True)
        privilege.install_packages(packages)
