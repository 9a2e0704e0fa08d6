import ssl

import httpx2 as httpx
import pytest

from console.environment import TLS_PORT_OFFSET

pytestmark = pytest.mark.lab


def test_beyond_loopback_the_plain_port_only_redirects_but_for_a_trusted_proxy(console):
    console.environment |= {"MOORAGE_BIND": "0.0.0.0", "MOORAGE_TRUSTED_PROXIES": "127.0.0.8"}
    secure = f"https://127.0.0.1:{console.port + TLS_PORT_OFFSET}"
    assert f"Address:   {secure}\n" in console.start().output

    def ask(peer, path, method="GET", **headers):
        with httpx.Client(base_url=console.url, transport=httpx.HTTPTransport(local_address=peer)) as client:
            return client.request(method, path, headers=headers)

    for peer in ("127.0.0.1", "127.0.0.9"):
        for method, path in (("GET", "/accounts/login/?next=%2Fusers%2F"), ("POST", "/api/v1/users/")):
            answer = ask(peer, path, method)
            assert (answer.status_code, answer.headers["Location"], dict(answer.cookies)) == (307, secure + path, {})
    ended_tls = {"X-Forwarded-Proto": "https"}
    assert "add it to MOORAGE_TRUSTED_PROXIES" in ask("127.0.0.9", "/accounts/login/", **ended_tls).text
    assert ask("127.0.0.1", "/accounts/login/", **ended_tls).status_code == 200
    assert ask("127.0.0.8", "/accounts/login/").status_code == 200
    assert ask("127.0.0.9", "/readyz").status_code == 200

    trust = ssl.create_default_context(cadata=ask("127.0.0.9", "/ca.crt").text)
    page = httpx.get(f"{secure}/accounts/login/", verify=trust, trust_env=False)
    assert (page.status_code, "Secure" in page.headers["Set-Cookie"]) == (200, True)
