import socket

import pytest

from console.environment import ENCRYPTION_KEYS, SIGNING_KEY, Environment, StartupError, listen
from console.variables import Variables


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
        ("MOORAGE_EDGE_NAMES", "https://edge:3030"),
        ("MOORAGE_EDGE_PORT", "0"),
        ("MOORAGE_EDGE_CERTIFICATE_DAYS", "1y"),
        ("MOORAGE_LOCAL_NETWORK", "10.0.0.0/8"),
        ("MOORAGE_LEASE_SECONDS", "1"),
        ("MOORAGE_PROBE_SECONDS", "0"),
        ("MOORAGE_START_SECONDS", "3m"),
        ("MOORAGE_HOST_POLL_SECONDS", "15s"),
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
        ("", ""),
        (" Upstream\r", "upstream"),
        ("HTTPS://mirror.example.org:8443/k8s/", "https://mirror.example.org:8443/k8s"),
        ("/srv/the mirror/", "/srv/the mirror"),
        ("file:///srv/the%20mirror", "/srv/the mirror"),
    ],
)
def test_a_release_source_is_normalized(monkeypatch, typed, meant):
    monkeypatch.setenv("MOORAGE_RELEASES", typed)
    assert Environment.read().releases == meant


def test_padding_is_ignored_and_an_empty_variable_is_unset(monkeypatch):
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
        return [Environment.read().key(key) for key in (SIGNING_KEY, ENCRYPTION_KEYS)]

    assert keys("a") == keys("a")
    assert len({*keys("a"), *keys("b")}) == 4
    assert (tmp_path / "a/keys/secret-key").stat().st_mode & 0o077 == 0


def test_unknown_and_lower_case_variables_are_ignored(monkeypatch):
    before = Environment.read()
    for name in ("MOORAGE_PROT", "moorage_port", "PORT", "MOORAGE_DATABASE_URL"):
        monkeypatch.setenv(name, "9000")
    assert Environment.read() == before


def test_every_invalid_variable_is_reported_with_what_is_expected(monkeypatch):
    monkeypatch.setenv("MOORAGE_PORT", "eighty")
    monkeypatch.setenv("MOORAGE_AUDIT_DAYS", "0")
    with pytest.raises(StartupError) as error:
        Environment.read()
    assert str(error.value).splitlines() == [
        "MOORAGE_PORT must be a number from 1 to 65535, not 'eighty'.",
        "MOORAGE_AUDIT_DAYS must be forever, or a number from 1 to 36500, not '0'.",
    ]


def test_the_reference_has_a_default_and_a_description_for_every_variable():
    rows = {name: (default, description) for name, default, description in Variables.reference()}
    assert (rows["MOORAGE_PORT"][0], rows["DATABASE_URL"][0]) == ("`8000`", "A private server")
    assert all(default and description for default, description in rows.values())


def test_edge_settings_are_normalized(monkeypatch):
    monkeypatch.setenv("MOORAGE_URL", "https://Moorage.example.org:8443")
    edge = Environment.read().edge
    assert (edge.port, edge.port_is_given, edge.names) == (3030, False, ("moorage.example.org",))
    monkeypatch.setenv("MOORAGE_EDGE_NAMES", "Edge.example.org., [2001:DB8::1] 192.0.2.1")
    monkeypatch.setenv("MOORAGE_EDGE_PORT", " None ")
    edge = Environment.read().edge
    assert (edge.port, edge.names) == (None, ("edge.example.org", "2001:db8::1", "192.0.2.1"))


def test_a_listeners_connections_send_short_answers_at_once():
    with (
        listen("127.0.0.1", 0) as listening,
        socket.create_connection(listening.getsockname()),
        listening.accept()[0] as accepted,
    ):
        assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
