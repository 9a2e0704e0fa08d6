"""Finds the SSH key for each host and bastion of a cluster.yml."""

from dataclasses import dataclass, field
from functools import cached_property

import asyncssh

from console.site.apply.documents import Options, Position
from console.site.apply.readers.schema import Values

#: The key in `customConfig` for each key of the file, which can also be given as a path, as in `ssh_key_path`.
CONFIG_KEYS = {"ssh_key": "sshKey", "ssh_cert": "sshCert"}
PATH_KEYS = ("ssh_key_path", "ssh_cert_path")
REMEDY = "Name a stored key as `sshCredential`, or put the key itself under `ssh_key`."
NOT_OPENED = "Only `apply --local` opens files by their path. Remotely, give each node `ssh_key: !file PATH`."


@dataclass
class SshKeys:
    """In its methods, `hop` is the path of a node or of the bastion in the file."""

    values: Values
    options: Options
    _files: dict[str, str] = field(default_factory=dict)
    _read_errors: dict[str, str] = field(default_factory=dict)

    def config_for(self, hop: str) -> dict[str, tuple[str, Position]]:
        """Returns entries for `customConfig`. There are none if neither the file nor the options give a key."""
        credential = self.options.ssh_credential
        if credential and f"{hop}.ssh_key" not in self.values:
            for path in (*(f"{hop}.{key}" for key in ("ssh_cert", *PATH_KEYS)), *PATH_KEYS):
                if path in self.values:
                    self.values.warn(path, f"This has no effect: the stored key '{credential}' is used.")
            return {"sshCredential": (credential, Position("sshCredential", None))}
        config = {}
        for key, config_key in CONFIG_KEYS.items():
            if content := self._read(hop, key):
                config[config_key] = content
        return config if "sshKey" in config else {}

    def report_missing(self, hop: str) -> None:
        """A missing key is a warning in a dry run, and an error otherwise."""
        path = self.values.first_of(f"{hop}.ssh_key_path", "ssh_key_path")
        cause = "The file has none."
        if path:
            cause = self._read_errors.get(path, NOT_OPENED)
        complain = self.values.warn if self.options.dry_run else self.values.error
        complain(path or "nodes", f"The SSH key must be supplied. {cause} {REMEDY}")
        self.values.report.lacks_ssh_key = True

    @cached_property
    def placeholder(self) -> str:
        """A throwaway key that lets the rest of a host be validated. It is never saved."""
        return asyncssh.generate_private_key("ssh-ed25519").export_private_key().decode()

    def _read(self, hop: str, key: str) -> tuple[str, Position] | None:
        if f"{hop}.{key}" in self.values:
            return self.values.text(f"{hop}.{key}"), self.values.position(f"{hop}.{key}")
        path = self.values.first_of(f"{hop}.{key}_path", f"{key}_path")
        if not path:
            return None
        if not self.options.read_file:
            if key == "ssh_cert":
                self.values.warn(path, "This file is not opened. Put the certificate itself under `ssh_cert`.")
            return None
        file_name = self.values.text(path)
        try:
            if file_name not in self._files:
                self._files[file_name] = self.options.read_file(file_name)
        except (OSError, ValueError) as error:
            self._read_errors[path] = str(error)
            if key == "ssh_cert":
                self.values.error(path, str(error))
            return None
        return self._files[file_name], self.values.position(path)
