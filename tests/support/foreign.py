"""Hosts that no console created, and that a console knows only by their address and a key."""

import asyncio
import shutil
import socket
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import asyncssh

from console.core.net import ssh
from console.environment import Environment
from nodes.drivers.local import privilege

from .console import LocalHost
from .waiting import eventually
from .world import new_key

#: What the package iptables and the user etcd change. Both stay on a host.
STAYING = r"/etc/(alternatives/.*tables.*|ld\.so\.cache|(passwd|group|shadow|gshadow)-?|\.pwd\.lock)"


def public(key):
    return ssh.public_text(asyncssh.import_private_key(key))


class ForeignHost(LocalHost):
    def __init__(self, folder, address, key, host_key):
        super().__init__(folder)
        self.address, self.key, self.fingerprint = address, key, ssh.fingerprint(public(host_key))
        #: The console's end of the hosts' network.
        self.gateway = f"{address.rpartition('.')[0]}.1"

    def answers(self):
        with suppress(OSError), socket.create_connection((self.address, 22), 2) as connection:
            return connection.recv(4) == b"SSH-"

    def add_user(self, name, key, *, sudo):
        if name == "root":
            self.configure_sshd("PermitRootLogin prohibit-password")
        else:
            self.run(f"useradd --create-home --password '*' {name}")
        if sudo and name != "root":
            self.write(f"/etc/sudoers.d/{name}", f"{name} ALL=(ALL) NOPASSWD: ALL\n")
        self.write(f"/etc/ssh/authorized_keys/{name}", public(key) + "\n")

    def configure_sshd(self, line):
        self.run(f"echo '{line}' >> /etc/ssh/sshd_config.d/00-test.conf; systemctl restart ssh")

    def hide_from_console(self):
        chain = "add chain ip hide in { type filter hook input priority 0; }"
        self.run(f"nft 'add table ip hide; {chain}; add rule ip hide in ip saddr {self.gateway} reject'")
        assert not self.answers()

    def change_host_key(self):
        key = new_key()
        self.write("/etc/ssh/ssh_host_ed25519_key", key)
        self.run("systemctl restart ssh")
        self.fingerprint = ssh.fingerprint(public(key))

    def disk(self):
        """Snapshot the files and network that an install touches, to check that nothing is left or changed."""
        places = "/etc /opt /usr/local /var/lib/kubelet /var/lib/etcd /var/log/pods"
        files = f"find {places} -regextype egrep ! -type d ! -regex '{STAYING}' -exec md5sum {{}} + 2>/dev/null"
        return set(self.attempt(f"{files} || true; ip -o link | cut -d ' ' -f 2; ip route").stdout.splitlines())


class ForeignHosts:
    def __enter__(self):
        self.environment = replace(Environment.read(), home=Path(tempfile.mkdtemp(prefix="moorage-foreign-")))
        return self

    def __exit__(self, *_):
        for folder in list(self.environment.home.glob("hosts/*/")):
            self._hostctl("remove", name=folder.name)
        self._hostctl("remove_fence")
        shutil.rmtree(self.environment.home)

    def boot(self, *names):
        hosts = []
        for name in names:
            key, host_key = new_key(), new_key()
            keys = {"authorized_key": public(key), "host_key": host_key}
            # It names the host's cgroup, which tests that run side by side would share.
            unique = uuid.uuid4().hex[:12]
            made = self._hostctl("create", name=unique, hostname=name, route_out=False, **keys)
            hosts.append(ForeignHost(self.environment.home / "hosts" / unique, made["address"], key, host_key))
        for host in hosts:
            eventually(host.answers, 120)
        return hosts

    def _hostctl(self, action, **arguments):
        with ThreadPoolExecutor() as apart:  # Playwright has a loop running in this thread
            return apart.submit(asyncio.run, privilege.hostctl(self.environment, action, **arguments)).result()
