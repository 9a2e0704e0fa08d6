import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusters.providers.clusterapi import template
from console.core.values.problems import Invalid


def filled(text, **values):
    [document] = template.fill(text, values, "field").documents
    return document


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("${COUNT}", 3),
        ('"${COUNT}"', "3"),
        ("${ COUNT }", 3),
        ("x-${COUNT}", "x-3"),
        ("[${COUNT}, ${FLAG}]", [3, True]),
        ("${EMPTY}", None),
        ("${EMPTY:=5}", 5),
        ("${COUNT:-5}", 3),
        ('${UNSET:=""}', ""),
        ('${UNSET=["a", "b"]}', ["a", "b"]),
        ("${UNSET:=${VERSION}-x}", "v1.2+a+b-x"),
        ("${VERSION/+/_}", "v1.2_a+b"),
        ("${VERSION//+/_}", "v1.2_a_b"),
        ("$${COUNT} $HOME $(date)", "${COUNT} $HOME $(date)"),
        ("{'${COUNT}': x}", {"3": "x"}),
        ("[yes, 0644, 2024-01-01, 22:22, 1.5]", [True, 420, "2024-01-01", "22:22", 1.5]),
    ],
)
def test_variables_and_scalars_read_as_in_clusterctl(text, expected):
    assert filled(f"key: {text}", COUNT="3", FLAG="true", EMPTY="", VERSION="v1.2+a+b") == {"key": expected}


@pytest.mark.slow
@given(st.lists(st.sampled_from(["\n", "---", " ", "kind: Pod", '"', "'", "#", "${A}", "$$", "\\1", "*a", "]", "é"])))
def test_no_value_changes_the_structure(pieces):
    value = "".join(pieces) or "x"
    text = "plain: ${A}\nquoted: \"${A}\"\nflow: [${A}]\nblock: |\n  before ${A}\n# ${A}\nlast: '${A}'"
    expected = {"plain": value, "quoted": value, "flow": [value], "block": f"before {value}\n", "last": value}
    assert filled(text, A=value) == expected


def test_a_variable_in_a_comment_is_not_needed():
    assert template.fill("a: ${A}\n# ${B}", {}, "field").missing == {"A"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\nb: ${A%%.*}", "Line 2: Moorage reads"),
        ("a: 1\nb: [", "not valid YAML"),
        ("${A}: 1\n${A}: 2", "appears twice"),
        ('a: "\\ud800"', "not valid YAML"),
        ('{"a": "\\ud83d\\ude00"}', "no character"),
        ("a: .nan", "JSON cannot carry"),
        ("a: !!set {b}", "a tag that cannot be read"),
        ("a: &a ${A}\nb: [" + "*a, " * 100 + "]", "larger than 4 MiB"),
    ],
)
def test_what_cannot_be_read_is_refused(text, words):
    with pytest.raises(Invalid, match=words):
        filled(text, A="x" * 100_000)
