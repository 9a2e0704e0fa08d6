"""A driver that makes no machines, and is there for the credentials of hosted clusters."""

from importlib import metadata

from nodes.drivers.base import Account, CredentialDriver

from .api import HostedApi


class HostedDriver(CredentialDriver):
    #: The distribution that the cloud's extra installs.
    sdk: str
    api: type[HostedApi]

    def missing(self) -> str:
        try:
            metadata.distribution(self.sdk)
        except metadata.PackageNotFoundError:
            return f"This driver needs the Python package {self.sdk}. Install it: pip install {self.sdk}"
        return ""

    async def test(self, account: Account) -> str:
        async with self.api(account) as cloud:
            await cloud.sign_in(afresh=True)
        return f"It signs in as {account.credential.identity}. Its rights show once a cluster uses it."
