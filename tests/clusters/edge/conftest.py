from functools import cache

import pytest

from clusters.edge.mesh import links
from clusters.edge.pki import signing


@pytest.fixture(autouse=True)
def no_installers(monkeypatch):
    """No test here has hosts to set up."""
    monkeypatch.setattr(links, "installers", [])


_authority = cache(signing.new_authority)


@pytest.fixture(autouse=True)
def cached_authorities(monkeypatch):
    """Generating an RSA key is slow, so each tenant's authority has a short key and serves every test."""
    monkeypatch.setattr(signing, "AUTHORITY_BITS", 2048)
    monkeypatch.setattr(signing, "new_authority", _authority)
