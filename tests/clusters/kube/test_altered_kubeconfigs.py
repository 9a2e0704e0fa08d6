"""Whatever is done to a kubeconfig, it is imported or refused, and its secrets are not repeated."""

import copy
import json
from functools import reduce
from operator import getitem

import jwt
import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clusters.kube import kubeconfig
from clusters.kube.client import Api
from clusters.pki import certificates
from console.core.formats import yaml
from console.core.values.problems import Invalid

pytestmark = pytest.mark.slow
SECRET = "s3cr3t"
PAIR = certificates.new_authority("test")
CERTIFICATE, KEY = kubeconfig.encode(PAIR.certificate), kubeconfig.encode(PAIR.key)
CLUSTER = {
    "server": "https://one.invalid:6443",
    "proxy-url": f"socks5://me:{SECRET}@proxy.invalid:1080",
    "tls-server-name": "api.example.org",
    "insecure-skip-tls-verify": False,
    "certificate-authority-data": CERTIFICATE,
}
VALID = {
    "current-context": "a",
    "clusters": [{"name": "c", "cluster": CLUSTER}],
    "users": [{"name": "u", "user": {"token": SECRET, "client-certificate-data": CERTIFICATE, "client-key-data": KEY}}],
    "contexts": [{"name": name, "context": {"cluster": "c", "user": "u"}} for name in "ab"],
}
ODD_TEXT = [
    *("", "a", "\0", "\ud800", "two\nlines", "ü", "<b>", "x" * 600, CERTIFICATE, KEY),
    *("https://[", "https://[::g]", "https://10.0.0.256", "https://xn--", "https://a..b", "https://:1", "https://a:b"),
    *("http://%ff:%00@p.invalid", "socks5://p.invalid:0", kubeconfig.encode("-----BEGIN CERTIFICATE-----\nAA==\n")),
    *(jwt.encode({"exp": end}, None, "none") for end in (0, -(10**10), 10**30, "soon", None, [], float("nan"))),
]
ODD_VALUES = st.sampled_from([*ODD_TEXT, None, True, 1.5, [], [[]], [{}], {}, {"name": {}}, {"exec": 1}])
STRAY_TEXT = st.sampled_from(
    [*"\t\r\n\0\ufeff\x85:-[]{}\"'#%@?|>", "&a ", "*a ", "!!set ", "<<: ", "\n---\n", "? [a]\n"]
)


def paths(value, path=()):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [found for key in keys for found in [(*path, key), *paths(value[key], (*path, key))]]


@st.composite
def with_another_value(draw):
    config = copy.deepcopy(VALID)
    *parents, key = draw(st.sampled_from(paths(VALID)))
    reduce(getitem, parents, config)[key] = draw(ODD_VALUES)
    return json.dumps(config)


@st.composite
def with_a_typo(draw):
    lines = yaml.dump(VALID).splitlines(keepends=True)
    number = draw(st.sampled_from(range(len(lines))))
    line = lines[number]
    column = draw(st.integers(0, min(len(line), 70)))
    lines[number] = draw(
        st.sampled_from(["", line * 2, f" {line}"]) | STRAY_TEXT.map(lambda each: line[:column] + each + line[column:])
    )
    return "".join(lines)


ALTERED = with_another_value() | with_a_typo()


@given(ALTERED)
def test_the_reader_gives_a_connection_that_a_client_takes_or_says_why_not(text):
    offered = {offer.name: offer for offer in kubeconfig.list_contexts(text)}
    try:
        context, connection = kubeconfig.read(text)
    except Invalid as invalid:
        assert SECRET not in str(invalid)
    else:
        minified = kubeconfig.minify(text, context)
        assert (kubeconfig.read(minified), kubeconfig.minify(minified, context)) == ((context, connection), minified)
        assert Api(connection).http.base_url.scheme == "https"
        assert not context or offered[context].summary.startswith(connection.server)
        assert kubeconfig.read(kubeconfig.write("c", connection, "u", {"token": "t"}))[1].server == connection.server


@given(ALTERED)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_neither_the_api_nor_the_page_fails(world, text):
    with transaction.atomic():
        answer = world.admin.try_create("clusters/", "a", importedConfig={"kubeconfig": text})
        page = world.admin.pages.post("/clusters/_import/", {"name": "b", "new_kubeconfig": text}, follow=True)
        assert answer.status_code in (201, 400)
        assert page.status_code in (200, 400)
        if answer.status_code == 201:
            assert world.admin.pages.get("/clusters/a/").status_code == 200
        assert SECRET not in answer.text + page.text
        transaction.set_rollback(True)
