import json

import pytest


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        ("{", 400, "not valid JSON"),
        ("[]", 400, "must be a JSON object"),
        ('{"spec": {}, "spec": {}}', 400, "appears twice"),
        ('{"spec": {"description": "\\u0000"}}', 400, "null character"),
        ('{"spec": {"description": "\\ud800"}}', 400, "not valid Unicode"),
        (b'{"a": "\xff"}', 400, "not valid Unicode"),
        ('{"a":' * 50 + "1" + "}" * 50, 400, "nested more than 32"),
        ("[" * 500_000, 400, "nested more than 32"),
        (json.dumps({"a": "x" * 9_000_000}), 413, "larger than 8 MiB"),
    ],
    ids=range(9),
)
def test_an_unreadable_body_is_refused_with_the_cause(world, body, code, words):
    response = world.admin.api("POST", "clusters/", body)
    assert (response.status_code, response.json()["errors"]) == (code, [])
    assert words in response.json()["detail"]


def test_json_with_a_bom_and_crlf_is_accepted(world):
    body = '\ufeff{\r\n"metadata": {"name": "w"},\r\n"spec": {"rkeConfig": {}, "description": "Zoë"}}'
    assert world.admin.api("POST", "clusters/", body.encode()).json()["spec"]["description"] == "Zoë"


@pytest.mark.slow
def test_a_body_of_too_many_values_is_refused_unread(world):
    body = json.dumps({f"k{number}": 1 for number in range(500_000)})
    assert (
        world.admin.api("POST", "clusters/", body).json()["detail"]
        == "The body holds more than 50,000 keys and values."
    )


def test_punctuation_inside_a_string_is_not_counted(world):
    text = '{"a": [1, 2]}\n' * 30_000
    assert world.admin.api("POST", "configmaps/", {"metadata": {"name": "big"}, "data": {"a": text}}).status_code == 201
