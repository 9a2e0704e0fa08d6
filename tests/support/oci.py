"""Real crane and real helm, and things for them to push."""

import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from console.core.programs import conda
from console.environment import Environment
from nodes.binaries.images import write_image

PACKAGES = {"crane": ("crane", "0.21.6"), "helm": ("kubernetes-helm", "4.2.0")}


def binary(program):
    name, version = PACKAGES[program]
    folder = Environment.read().cache / "programs" / f"{name}-{version}"
    return conda.install(folder, [f"{name}=={version}"], dependencies=True) / "bin" / program


def require_registry():
    if not (program := Environment.read().registry_program):
        pytest.skip("This needs docker-registry: sudo apt-get install docker-registry")
    return program


def output(result):
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def refusal(result):
    assert result.returncode != 0, result.stdout
    return result.stderr


class Workstation:
    """A user's home folder for crane and helm, signed in to the registry if a password is given."""

    def __init__(self, parent, authorities, registry=None, password=None):
        self.folder = Path(tempfile.mkdtemp(dir=parent))
        self.environment = {
            "HOME": str(self.folder),
            "PATH": os.pathsep.join([*(str(binary(name).parent) for name in PACKAGES), os.defpath]),
            "DOCKER_CONFIG": str(self.folder),
            "HELM_REGISTRY_CONFIG": str(self.folder / "config.json"),
        }
        if authorities:
            (self.folder / "ca.crt").write_text(authorities)
            self.environment["SSL_CERT_FILE"] = str(self.folder / "ca.crt")
        if password:
            auth = base64.b64encode(f"anyone:{password}".encode()).decode()
            self.save_config(json.dumps({"auths": {registry: {"auth": auth}}}))

    def save_config(self, text):
        (self.folder / "config.json").write_text(text)

    def run(self, *command, **variables):
        options = {"cwd": self.folder, "env": self.environment | variables, "stdin": subprocess.DEVNULL}
        return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)

    def crane(self, *arguments):
        return self.run("crane", *arguments)

    def helm(self, *arguments):
        return self.run("helm", *arguments)

    def push(self, reference, content=None):
        """Pushes an image of one file, whose content is random by default."""
        write_image(self.folder / "image.tar", "image:1", {"data": content or os.urandom(64)}, ["/data"])
        return self.crane("push", "image.tar", reference)

    def pull(self, reference):
        """Fetches every layer, and checks each against its digest."""
        return self.crane("validate", "--remote", reference)

    def package(self, name, version, template=""):
        (self.folder / name / "templates").mkdir(parents=True, exist_ok=True)
        (self.folder / name / "templates" / "objects.yaml").write_text(template)
        (self.folder / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: {version}\n")
        output(self.helm("package", name))
        return f"{name}-{version}.tgz"
