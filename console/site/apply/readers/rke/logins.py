"""Which SSH key opens each host of a cluster.yml."""

from dataclasses import dataclass, field
from functools import cached_property

import asyncssh

from console.site.apply.documents import Options, Place

from .walk import Values

Login = dict[str, tuple[str, Place]]
FILES = {"ssh_key": "sshKey", "ssh_cert": "sshCert"}
NO_KEY, NOT_OPENED = "The file has none.", "Only `apply` on the command line opens files."
REMEDY = "Name a stored key as `sshCredential`, or put the key itself under `ssh_key`."


@dataclass
class Logins:
    values: Values
    options: Options
    _files: dict[str, str] = field(default_factory=dict)
    _failures: dict[str, str] = field(default_factory=dict)

    def of(self, hop: str) -> Login:
        """The keys of `customConfig`. Empty where neither the file nor the caller gives one."""
        credential = self.options.ssh_credential
        if credential and f"{hop}.ssh_key" not in self.values:
            for path in (*(f"{hop}.{key}" for key in ("ssh_cert", *self._paths)), *self._paths):
                if path in self.values:
                    self.values.warn(path, f"This has no effect: the stored key '{credential}' is used.")
            return {"sshCredential": (credential, Place("sshCredential", None))}
        found = {name: given for key, name in FILES.items() if (given := self._content(hop, key))}
        return found if "sshKey" in found else {}

    def report_lack(self, hop: str) -> None:
        """A dry run goes on without the key. A real one is refused."""
        path = next((each for each in (f"{hop}.ssh_key_path", "ssh_key_path") if each in self.values), "nodes")
        cause = NO_KEY if path == "nodes" else self._failures.get(path, NOT_OPENED)
        notes, message = self.values.notes, f"The SSH key must be supplied. {cause} {REMEDY}"
        (notes.warnings if self.options.dry_run else notes.errors).append(self.values.place(path).says(message))
        notes.is_incomplete = True

    @property
    def _paths(self) -> list[str]:
        return [f"{key}_path" for key in FILES]

    @cached_property
    def stand_in(self) -> str:
        """Lets the rest of a host be checked. It is never kept."""
        return asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode()

    def _content(self, hop: str, key: str) -> tuple[str, Place] | None:
        if (path := f"{hop}.{key}") in self.values:
            return self.values.text(path), self.values.place(path)
        path = next((each for each in (f"{hop}.{key}_path", f"{key}_path") if each in self.values), "")
        if not path:
            return None
        if not self.options.read_file:
            if key == "ssh_cert":
                self.values.warn(path, "This file is not opened. Put the certificate itself under `ssh_cert`.")
            return None
        try:
            if (name := self.values.text(path)) not in self._files:
                self._files[name] = self.options.read_file(name)
        except (OSError, ValueError) as error:
            self._failures[path] = str(error)
            if key == "ssh_cert":
                self.values.refuse(path, str(error))
            return None
        return self._files[name], self.values.place(path)
