"""However a file is damaged, applying it gives a result or a refusal, and never a server error."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from console.core.formats import yaml
from tests.contracts.examples import make_examples

from .helpers import SAMPLES, post

pytestmark = pytest.mark.slow

TEXTS = [path.read_text() for path in sorted(SAMPLES.iterdir())]
SCRAPS = [*"\t\n\r\x00 :-[]{}&*!|>'\"#%@`,?\\\ufeff\x85", "<<: ", "- ", "---\n", "*host", "!!binary ", "{{", "\\ud800"]
ODD_TEXTS = ["", " ", "-1", "0", "9" * 30, "1e999", "NaN", "true", "a.b", "a/b", "::1", "é" * 300, "a\nb", "٣", "²"]
ODD = st.recursive(
    st.none() | st.sampled_from(ODD_TEXTS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "key", "", "0"]), inner),
    max_leaves=3,
)
quick = settings(max_examples=80, suppress_health_check=list(HealthCheck))


def assert_handled(world, text):
    answer = post(world.root, text, dryRun=True)
    assert answer.status_code in (200, 400, 403, 409), text
    assert answer.status_code == 200 or all(each["message"] for each in answer.json()["errors"])


def slots(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from slots(value[key])


def altered(data, documents):
    documents = json.loads(json.dumps(documents))
    for _ in range(data.draw(st.integers(1, 2))):
        found = list(slots(documents))
        parent, key = found[data.draw(st.randoms(use_true_random=False)).randrange(len(found))]
        parent[key] = data.draw(ODD)
    return json.dumps(documents)


@quick
@given(st.sampled_from(TEXTS), st.lists(st.tuples(st.floats(0, 1), st.integers(0, 30), st.sampled_from(SCRAPS))))
def test_damaged_text_is_handled(world, text, edits):
    for where, cut, scrap in edits[:3]:
        at = int(where * len(text))
        text = text[:at] + scrap + text[at + cut :]
    assert_handled(world, text.encode())


@quick
@given(st.sampled_from([text for text in TEXTS if "user: root" not in text]), st.data())
def test_odd_values_in_the_samples_are_handled(world, text, data):
    assert_handled(world, altered(data, yaml.load_all(text, "")))


def test_odd_values_in_each_kind_are_handled(world):
    make_examples(world)
    documents = yaml.load_all(world.root.api("GET", "tenants/default/export/").text, "")

    @quick
    @given(st.sampled_from(documents), st.booleans(), st.data())
    def check(document, is_new, data):
        named = document | {"metadata": document["metadata"] | {"name": "new"}} if is_new else document
        assert_handled(world, altered(data, [named]))

    check()
