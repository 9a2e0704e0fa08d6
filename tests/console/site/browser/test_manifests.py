"""Reading and writing YAML as kubectl does, hiding a Secret's values, and merging."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.core.values.problems import Invalid
from console.site.browser.discovery import CONFIG_MAPS, SECRETS, Resource
from console.site.browser.manifests import merging, text, views
from console.site.workloads.objects import selects

AMBIGUOUS = [
    "yes",
    "y",
    "No",
    "on",
    "1e3",
    "0644",
    "0o7",
    "1:30",
    "2027-01-01",
    "null",
    "~",
    "",
    "=",
    "<<",
    " a",
    "a\r\nb",
]
SCALARS = st.one_of(
    st.sampled_from(AMBIGUOUS),
    st.text(),
    st.integers(-(2**63), 2**63),
    st.booleans(),
    st.floats(allow_nan=False, allow_infinity=False),
)
KEYS = st.sampled_from(["a", "b", "c", "80", "on"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3), max_leaves=6
)
OBJECTS = st.dictionaries(KEYS, VALUES, min_size=1, max_size=3)


@given(OBJECTS)
def test_an_object_reads_back_as_it_was(obj):
    assert text.load(text.dump(obj)) == obj


@pytest.mark.parametrize("typed", ["\ufeffa: 1\r\n", "---\na: 1\n---\n", "# note\n\na: 1", '{"a": 1}'])
def test_a_manifest_may_be_pasted_in_any_usual_form(typed):
    assert text.load(typed) == {"a": 1}


def test_values_get_the_types_that_kubectl_gives_them():
    loaded = text.load("{mode: 0644, flag: no, time: 1:30, day: 2027-01-01, version: '1.30', 80: http}")
    assert loaded == {"mode": 420, "flag": False, "time": "1:30", "day": "2027-01-01", "version": "1.30", "80": "http"}
    assert text.load("{a: y, b: N, c: 'y', d: ny}") == {"a": True, "b": False, "c": "y", "d": "ny"}


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("", "one object"),
        ("a: 1\n---\nb: 2", "one object"),
        ("- a", "one object"),
        ("kind: List\nitems: []", "several at once"),
        ("a: 1\na: 2", "twice"),
        ("a: 1e999", "as JSON"),
    ],
)
def test_what_is_not_one_object_is_refused(typed, words):
    with pytest.raises(Invalid, match=words):
        text.load(typed)


NAMING = {"meta.helm.sh/release-name": "db"}


def secret(value="hunter2", **annotations):
    meta = {"name": "db", "uid": "1", "resourceVersion": "7", "annotations": annotations}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": meta,
        "data": {"word": base64.b64encode(value.encode()).decode()},
    }


def test_a_secrets_values_and_their_copies_are_hidden_and_put_back():
    stored = secret(
        **{views.LAST_APPLIED: '{"word":"aHVudGVyMg=="}', "plain": "is hunter2", "packed": "H4sI" * 40}, **NAMING
    )
    for shown in map(text.dump, (views.shown(SECRETS, stored), views.editable(SECRETS, stored))):
        assert not any(form in shown for form in ("hunter2", "aHVudGVyMg", "H4sI")) and "release-name: db" in shown
    assert views.to_send(SECRETS, views.editable(SECRETS, stored), stored) == stored


def test_a_copy_of_an_earlier_value_stays_hidden():
    assert "hunter2" not in text.dump(views.shown(SECRETS, secret("new", copy="hunter2")))


def test_a_changed_value_shows_in_a_diff_and_a_placeholder_is_never_stored():
    before, after = (views.editable(SECRETS, secret(value)) for value in ("one", "two"))
    assert [line.change for line in text.differences(before, after) if "word" in line.text] == ["removed", "added"]
    for current in (secret("two"), None):
        with pytest.raises(Invalid, match="stands for no value"):
            views.to_send(SECRETS, before, current)


def test_a_dry_run_cannot_be_used_to_read_a_value_unaudited():
    stored = secret(plain="is hunter2")
    edited = views.editable(SECRETS, stored)
    placeholder = edited.pop("data")["word"]
    assert "hunter2" not in text.dump(views.editable(SECRETS, views.to_send(SECRETS, edited, stored)))
    edited["metadata"]["annotations"]["copy"] = placeholder
    with pytest.raises(Invalid, match="stands for no value"):
        views.to_send(SECRETS, edited, stored)


def test_a_status_is_editable_only_where_it_is_no_subresource():
    obj = {"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "a"}, "status": {"b": 1}}
    assert "status" in views.editable(CONFIG_MAPS, obj)
    assert "status" not in views.editable(Resource("a", "v1", "as", "A", has_status=True), obj)


def test_changes_to_different_fields_both_stay():
    def pod(image="a:1", replicas=1, *more):
        return {"replicas": replicas, "containers": [{"name": "a", "image": image}, *more]}

    sidecar = {"name": "b", "image": "b:1"}
    assert merging.merge(pod(), pod("a:2"), pod("a:1", 3, sidecar)) == (pod("a:2", 3, sidecar), [])


def test_a_field_that_both_changed_keeps_the_editors_value_and_names_the_other():
    merged, clashes = merging.merge({"a": {"b": 1, "c": 1}}, {"a": {"b": 2}}, {"a": {"b": 3, "c": 4}})
    assert (merged, clashes) == (
        {"a": {"b": 2}},
        [merging.Clash("a.b", "2", "3"), merging.Clash("a.c", "(removed)", "4")],
    )


@given(OBJECTS, OBJECTS, OBJECTS)
def test_a_merge_with_no_clash_does_not_depend_on_who_edits(base, mine, theirs):
    merged, clashes = merging.merge(base, mine, theirs)
    assert merging.merge(base, mine, base) == (mine, [])
    assert clashes or merging.merge(base, theirs, mine) == (merged, [])


@pytest.mark.parametrize(
    ("operator", "values", "expected"),
    [("In", ["x"], "y--"), ("NotIn", ["x"], "-yy"), ("Exists", [], "yy-"), ("DoesNotExist", [], "--y")],
)
def test_a_selector_matches_as_in_kubernetes(operator, values, expected):
    selector = {"matchExpressions": [{"key": "k", "operator": operator, "values": values}]}
    assert "".join("y" if selects(selector, labels) else "-" for labels in ({"k": "x"}, {"k": "z"}, {})) == expected


@pytest.mark.parametrize(
    ("plural", "kind", "title"),
    [
        ("networkpolicies", "NetworkPolicy", "NetworkPolicies"),
        ("endpoints", "Endpoints", "Endpoints"),
        ("pods", "PodMetrics", "PodMetrics"),
    ],
)
def test_a_kinds_title_is_its_plural(plural, kind, title):
    assert Resource("", "v1", plural, kind).title == title
