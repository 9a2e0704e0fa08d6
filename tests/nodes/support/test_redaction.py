import base64
import json

import pytest

from clusters.pki import certificates
from nodes.support.redaction import Redactor

KNOWN = 'a "known" pass\\word'


@pytest.mark.parametrize(
    "text",
    [
        "password=hunter22",
        '{"accessKey": "hunter22"}',
        'err="bad body {\\"token\\":\\"hunter22\\"}"',
        "--oidc-client-secret=hunter22",
        "https://robot:hunter22@proxy.invalid:3128",
        "Authorization: Bearer hunter22hunter22",
        "eyJhbGciOiJFUzI1NiJ9.eyJzdWIiOiJraW0ifQ.hunter22",
        "moorage_hunter22hunter22hunter22",
    ],
)
def test_what_looks_like_a_secret_is_replaced(text):
    assert "hunter22" not in Redactor([])(text)


@pytest.mark.parametrize("text", [KNOWN, json.dumps(KNOWN)[1:-1], base64.b64encode(KNOWN.encode()).decode()])
def test_a_known_secret_is_replaced_however_it_is_written(text):
    assert Redactor([KNOWN])(f"saw {text} here") == "saw [redacted] here"


def test_an_unknown_key_is_replaced_line_prefixes_and_all():
    logged = "".join(f"12:00 kubelet: {line}\n" for line in certificates.new_key().splitlines())
    assert Redactor([])(logged) == "12:00 kubelet: [redacted]\n"


def test_what_helps_to_find_a_fault_stays():
    text = "--token-auth-file=/etc/moorage/files/tokens.csv --peers=a=https://192.0.2.1:2380 secrets is forbidden"
    assert Redactor(["", "abc"])(text) == text
