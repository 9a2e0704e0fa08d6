import pytest

from console.environment import Environment, StartupError


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MOORAGE_PORT", "eighty"),
        ("MOORAGE_PORT", "70000"),
        ("MOORAGE_URL", "moorage.example.org"),
        ("MOORAGE_URL", "https://example.org/below"),
        ("MOORAGE_TLS_PORT", "0"),
        ("MOORAGE_TLS_PORT", "8000"),
        ("MOORAGE_TLS_URL", "http://moorage.example.org"),
        ("MOORAGE_TLS_CERT", "/without/a/key.crt"),
        ("MOORAGE_REGISTRY_URL", "images.example.org"),
        ("MOORAGE_REGISTRY_URL", "https://images.example.org/v2"),
        ("MOORAGE_REGISTRY_URL", "https://me:secret@images.example.org"),
        ("MOORAGE_ALLOWED_ADDRESSES", "localhost"),
        ("MOORAGE_LOCAL_NETWORK", "10.0.0.0/8"),
        ("MOORAGE_RELEASES", "ftp://elsewhere"),
        ("MOORAGE_RELEASES", "upstrem"),
        ("MOORAGE_RELEASES", "https://mirror.example.org:port"),
        ("MOORAGE_RELEASES", "https://me:secret@mirror.example.org"),
        ("MOORAGE_RELEASES", "https://mirror.example.org/?token=secret"),
    ],
)
def test_a_bad_setting_is_named(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(StartupError, match=name) as refusal:
        Environment.read()
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("", "conda-forge"),
        (" Upstream\r", "upstream"),
        ("HTTPS://mirror.example.org:8443/k8s/", "https://mirror.example.org:8443/k8s"),
        ("/srv/the mirror/", "/srv/the mirror"),
        ("file:///srv/the%20mirror", "/srv/the mirror"),
    ],
)
def test_sources_of_releases(monkeypatch, typed, meant):
    monkeypatch.setenv("MOORAGE_RELEASES", typed)
    assert Environment.read().releases == meant


def test_empty_and_padded_settings(monkeypatch):
    for name, value in {"MOORAGE_PORT": " 9000\r", "MOORAGE_URL": "", "MOORAGE_BIND": "::"}.items():
        monkeypatch.setenv(name, value)
    assert Environment.read().own_url == "http://[::1]:9000"


@pytest.mark.parametrize(
    ("bind", "url", "proxies", "expected", "needs_tls"),
    [
        ("localhost", "", "", "http://localhost:8000", False),
        ("0.0.0.0", "", "", "https://127.0.0.1:8443", True),
        ("0.0.0.0", "http://moorage.example.org:8000", "", "https://moorage.example.org:8443", True),
        ("192.0.2.1", "https://moorage.example.org:8443", "", "https://moorage.example.org:8443", True),
        ("192.0.2.1", "https://moorage.example.org", "192.0.2.9", "https://moorage.example.org", False),
    ],
)
def test_beyond_loopback_the_address_is_a_tls_one(monkeypatch, bind, url, proxies, expected, needs_tls):
    for name, value in {"MOORAGE_BIND": bind, "MOORAGE_URL": url, "MOORAGE_TRUSTED_PROXIES": proxies}.items():
        monkeypatch.setenv(name, value)
    assert (Environment.read().url, Environment.read().tls.is_required) == (expected, needs_tls)


def test_each_home_has_keys_of_its_own_that_last(monkeypatch, tmp_path):
    def keys(home):
        monkeypatch.setenv("MOORAGE_HOME", str(tmp_path / home))
        return [Environment.read().key("UNSET", name) for name in ("secret-key", "encryption-keys")]

    assert keys("a") == keys("a")
    assert len({*keys("a"), *keys("b")}) == 4
    assert (tmp_path / "a/keys/secret-key").stat().st_mode & 0o077 == 0
