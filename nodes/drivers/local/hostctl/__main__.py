"""Reads one request as JSON on standard input, which keeps keys out of arguments, and prints the answer."""

import json
import os
import shutil
import signal
import sys
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

from . import image
from .host import Host
from .network import Bridge
from .system import HostError, locked

# All Moorage homes share the machine's routing table, so they share this lock.
NETWORK_LOCK = Path("/run/moorage-local")


class Hosts:
    """The hosts of one Moorage home. Each public method is an action that a request can name, and is idempotent."""

    def __init__(self, folder: str, cache: str, network: str) -> None:
        self.folder, self.cache, self.pool = Path(folder), Path(cache), IPv4Network(network)

    def build_image(self) -> None:
        image.ensure(self.cache)

    def create(self, name: str, hostname: str, authorized_key: str, host_key: str, route_out: bool) -> dict[str, Any]:
        base = image.ensure(self.cache)
        folder = self.folder / name
        folder.mkdir(mode=0o700, exist_ok=True)
        with locked(folder):
            with locked(NETWORK_LOCK):
                host = Host.load(folder) or Host(folder, hostname, self._free_address(), str(base), route_out)
                host.save()
                host.bridge.ensure()
            if not host.has_disk:
                host.make_disk(authorized_key, host_key)
            host.start()
        return self.describe(name)

    def describe(self, name: str) -> dict[str, Any]:
        host = Host.load(self.folder / name)
        if host is None:
            return {"state": "missing"}
        return {"state": "on" if host.is_running else "off", "address": host.address, "log": host.boot_log()}

    def start(self, name: str) -> dict[str, Any]:
        with locked(self._existing(name).folder):
            host = self._existing(name)
            with locked(NETWORK_LOCK):
                host.bridge.ensure()
            host.start()
        return self.describe(name)

    def stop(self, name: str) -> None:
        with locked(self._existing(name).folder):
            self._existing(name).stop()

    def remove(self, name: str) -> None:
        folder = self.folder / name
        if not folder.exists():
            return
        with locked(folder):
            if host := Host.load(folder):
                host.stop()
                with locked(NETWORK_LOCK):
                    if len(self._all()) == 1:
                        host.bridge.remove()
                    (folder / "host.json").unlink()
            shutil.rmtree(folder)

    def resume(self) -> None:
        """Start the hosts that were running when this machine went down."""
        for host in self._all():
            if host.was_stopped_by_reboot:
                self.start(host.folder.name)

    def remove_fence(self) -> None:
        with locked(NETWORK_LOCK):
            if not self._all():
                Bridge.choose(self.pool, self.folder).remove_fence()

    def _all(self) -> list[Host]:
        return [host for folder in self.folder.iterdir() if (host := Host.load(folder))]

    def _existing(self, name: str) -> Host:
        if host := Host.load(self.folder / name):
            return host
        raise HostError("This local host no longer exists. Delete the node to replace it.")

    def _free_address(self) -> str:
        hosts = self._all()
        bridge = hosts[0].bridge if hosts else Bridge.choose(self.pool, self.folder)
        return bridge.free_address({host.address for host in hosts})


def main() -> None:
    os.umask(0o022)
    NETWORK_LOCK.mkdir(mode=0o700, exist_ok=True)
    # Turns SIGTERM into an exception, which also makes subprocess kill the command that is running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    request = json.load(sys.stdin)
    os.environ.update(request["proxies"])
    try:
        answer = getattr(Hosts(**request["hosts"]), request["action"])(**request["arguments"])
    except (HostError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
