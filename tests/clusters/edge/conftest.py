from functools import cache

import pytest

from clusters.edge import links, signing


@pytest.fixture(autouse=True)
def no_installers(monkeypatch):
    """No test here has hosts to dial."""
    monkeypatch.setattr(links, "installers", [])


_authority = cache(signing.new_authority)


@pytest.fixture(autouse=True)
def kept_authorities(monkeypatch):
    """A new RSA key takes about a second, so each tenant's serves every test."""
    monkeypatch.setattr(signing, "new_authority", _authority)
