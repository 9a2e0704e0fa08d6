import asyncio
import gzip

import pytest
from django.core.exceptions import ValidationError

from console.core.net import downloads
from console.core.outcomes import Failed, Outcome, Retry
from tests.support.plugin import Site
from tests.support.waiting import free_port


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with Site() as fresh:
        fresh.pages["/file"] = b"content"
        yield fresh


def fetch(url, **options):
    chunks = []
    asyncio.run(downloads.download(url, chunks.append, **{"max_bytes": 100, "trusted": True, **options}))
    return b"".join(chunks)


def refusal(url, **options):
    with pytest.raises(Outcome) as raised:
        fetch(url, **options)
    return raised.value


def redirect(location):
    return 302, {"Location": location}, b"not the file"


def test_redirects_are_followed(site):
    site.pages |= {"/a/b": redirect("c"), "/a/c": redirect(f"{site.url}/file")}
    assert fetch(f"{site.url}/a/b") == b"content"


def test_a_redirect_loop_is_given_up(site):
    site.pages["/loop"] = redirect("/loop")
    assert "more than 10 times" in refusal(f"{site.url}/loop").message


def test_bytes_arrive_as_they_were_published(site):
    """Some stores label a .tar.gz so, and its checksum is of the packed file."""
    site.pages["/x.tar.gz"] = (200, {"Content-Encoding": "gzip"}, packed := gzip.compress(b"0" * 1000))
    assert fetch(f"{site.url}/x.tar.gz") == packed


@pytest.mark.parametrize("headers", [{}, {"Content-Length": None}])
def test_the_size_limit_holds_whether_or_not_the_size_is_stated(site, headers):
    site.pages["/file"] = (200, headers, b"0" * 100)
    assert len(fetch(f"{site.url}/file")) == 100
    assert refusal(f"{site.url}/file", max_bytes=99).reason == "TooLarge"


def test_a_redirect_must_stay_within_the_allowed_domains(site):
    site.pages["/away"] = redirect(f"http://localhost:{site.server.server_port}/file?signature=secret")
    refused = refusal(f"{site.url}/away", domains=["127.0.0.1"])
    assert (refused.reason, site.requests) == ("DomainRefused", ["GET /away"])
    assert "secret" not in refused.message


def test_a_redirect_cannot_lead_to_a_file(site):
    site.pages["/local"] = redirect("file:///no/such/file")
    assert refusal(f"{site.url}/local").reason == "DomainRefused"


def test_only_a_superusers_url_may_lead_to_the_console(site):
    assert (refusal(f"{site.url}/file", trusted=False).reason, site.requests) == ("AddressRefused", [])


def test_a_proxy_serves_only_a_superusers_url(site, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", site.url)
    url = f"http://127.0.0.1:{free_port()}/file"
    site.pages[url] = b"by proxy"
    assert fetch(url) == b"by proxy"
    assert refusal(url, trusted=False).reason == "AddressRefused"


@pytest.mark.parametrize(
    ("page", "outcome", "words"),
    [
        ((404, {}, b""), Failed, "404 Not Found"),
        ((503, {}, b""), Retry, "503"),
        ((429, {}, b""), Retry, "429"),
        ((200, {"Content-Length": 50}, b"cut short"), Retry, "Cannot fetch"),
    ],
)
def test_only_transient_failures_are_retried(site, page, outcome, words):
    site.pages["/file"] = page
    refused = refusal(f"{site.url}/file")
    assert (type(refused), words in refused.message) == (outcome, True)


def test_a_closed_port_is_reported_as_connection_refused(site):
    assert refusal(f"http://127.0.0.1:{free_port()}/").message.endswith("connection refused.")


def test_a_wildcard_matches_the_names_below_a_domain():
    hosts = ["a.test", "x.a.test", "b.test", "x.y.b.test", "notb.test"]
    assert [host for host in hosts if downloads.is_within(host, ["a.test", "*.b.test"])] == ["a.test", "x.y.b.test"]


@pytest.mark.parametrize(
    "url", ["ftp://a.test/x", "javascript:alert(1)", "a.test/x", "https://", "http://a.test:x/", "https://u:p@a.test/"]
)
def test_a_url_is_plain_http_or_https(url):
    downloads.validate_url("HTTPS://A.test:8443/x?y=1")
    with pytest.raises(ValidationError):
        downloads.validate_url(url)
