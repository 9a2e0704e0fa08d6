"""Puts real local hosts behind the Hetzner stand-in: `Hetzner(machines=hosts)`."""

import asyncio
import json
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from console.environment import Environment
from nodes.drivers.local import privilege
from nodes.drivers.local.hostctl.image import USER

from .console import LocalHost
from .waiting import eventually


class LocalMachines:
    """Does cloud-init's part: a host has only the name, the keys and the files that its user data gives."""

    def __init__(self):
        self.home = Path(tempfile.mkdtemp(prefix="moorage-cloud-"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for folder in self.folders():
            self._hostctl("remove", name=folder.name)
        self._hostctl("remove_fence")
        shutil.rmtree(self.home)

    def folders(self):
        return list((self.home / "hosts").glob("*"))

    def host(self, server):
        return LocalHost(self.home / "hosts" / self._name(server))

    def boot(self, server, user_data):
        settings = json.loads(user_data.removeprefix("#cloud-config\n"))
        [key] = next(each for each in settings["users"][1:] if each["name"] == USER)["ssh_authorized_keys"]
        facts = {"hostname": settings["hostname"], "host_key": settings["ssh_keys"]["ed25519_private"]}
        made = self._hostctl("create", name=self._name(server), authorized_key=key, route_out=False, **facts)
        # A local host has one interface, which serves as both.
        for interface in (server["public_net"]["ipv4"], *server["private_net"]):
            interface["ip"] = made["address"]
        host = self.host(server)
        eventually(lambda: self._is_up(host))
        for file in settings.get("write_files", []):
            host.write(file["path"], file["content"])

    def halt(self, server):
        self._hostctl("stop", name=self._name(server))

    def destroy(self, server):
        self._hostctl("remove", name=self._name(server))

    def _is_up(self, host):
        try:
            return host.attempt('test "$(cat /proc/1/comm)" = systemd').returncode == 0
        except ValueError:  # its init has not been started yet
            return False

    def _name(self, server):
        return f"{self.home.name[-8:]}{server['id']}".replace("_", "0")

    def _hostctl(self, action, **arguments):
        return asyncio.run(privilege.hostctl(replace(Environment.read(), home=self.home), action, **arguments))
