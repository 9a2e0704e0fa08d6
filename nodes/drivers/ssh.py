"""The driver `ssh`, whose credentials are keys for the user's own hosts. It creates no machines."""

from typing import Self

from pydantic import model_validator

from console.core.net import ssh
from console.core.outcomes import Failed
from console.core.values.nested import SettingError
from console.core.values.problems import REQUIRED
from nodes.ssh.keys import SshKey, certificate_problem

from .base import Account, CredentialDriver


class StoredKey(SshKey):
    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if not self.ssh_key:
            raise SettingError("sshKey", REQUIRED)
        return self


class SshDriver(CredentialDriver):
    name = "ssh"
    credential_schema = StoredKey

    async def test(self, account: Account) -> str:
        if problem := certificate_problem(account.credential.ssh_cert):
            raise Failed("CertificateLapsed", problem)
        key = ssh.load_key(account.credential.ssh_key)
        return f"An {key.get_algorithm()} key with the fingerprint {key.get_fingerprint()}."
