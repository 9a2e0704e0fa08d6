import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.core.values.problems import Invalid
from tenancy.values import amounts, container_defaults

SPELLINGS = [
    "0",
    "1",
    "+2",
    "1.5",
    ".5",
    "5.",
    "100m",
    "0.1",
    "1e3",
    "1E3",
    "12e-3",
    "1k",
    "1.5Gi",
    "1E",
    "7Ei",
    "3000u",
]
MISTAKES = ["1K", "1gb", "1GB", "1 Gi", "1,5", "Gi", "1e", "1ki", "0x10", "1_000", "\u0661", "NaN", "1.2.3", "1Mi1"]


def refusal(**hard):
    with pytest.raises(Invalid) as raised:
        amounts.clean(hard, "hard")
    return raised.value.problems[0].message


@pytest.mark.parametrize("typed", [1.5, "1.5", " 1500m\r\n", "15e-1", "+1.50"])
def test_a_quantity_has_one_spelling_however_it_is_sent(typed):
    assert amounts.clean({" CPU": typed, "memory": "", "pods": None}, "hard") == {"cpu": "1500m"}


def test_sums_are_exact():
    assert amounts.parse("0.1") + amounts.parse("0.2") == amounts.parse("300m")
    assert amounts.clean({"memory": 2**62 + 1, "cpu": 0.07}, "") == {"memory": str(2**62 + 1), "cpu": "70m"}
    assert amounts.clean({"memory": "0.5Gi", "requests.storage": 1e10}, "") == {
        "memory": "512Mi",
        "requests.storage": "10G",
    }


@given(st.integers(0, amounts.LARGEST) | st.integers(0, 2**20).map(lambda n: n * 1024 * amounts.ONE))
def test_a_formatted_amount_parses_to_the_same_value(amount):
    assert [amounts.parse(amounts.format_exact(name, amount)) for name in ("cpu", "memory")] == [amount, amount]


@given(st.decimals(0, 10**6, places=3), st.sampled_from(["", "k", "Ki", "Gi"]), st.sampled_from(["cpu", "memory"]))
def test_what_is_stored_is_accepted_again_unchanged(number, suffix, name):
    stored = amounts.clean({name: f"{number}{suffix}"}, "")
    assert amounts.clean(stored, "") == stored


@pytest.mark.parametrize(
    ("hard", "words"),
    [
        ({"cpu": -1}, "negative"),
        ({"cpu": True}, "not a quantity"),
        ({"cpu": [1]}, "not a quantity"),
        ({"cpu": "1e99"}, "larger"),
        ({"cpu": "1e999999999"}, "not a quantity"),
        ({"cpu": "0.1n"}, "finer"),
        ({"cpu": "1500u"}, "finer than 1m"),
        ({"pods": 1.5}, "whole number"),
        ({"example.org/gpu": "500m"}, "whole number"),
        ({"memory": "512m"}, "Did you mean 512Mi?"),
        ({"memory": "4GB"}, "Did you mean 4Gi?"),
        ({"memory": "512 mib"}, "Did you mean 512Mi?"),
        ({"memroy": 1}, "memory"),
        ({".".join(["a" * 61] * 4) + "/gpu": 1}, "not a resource"),
        ({"gpu": 1}, "example.org/gpu"),
        ({"cpu": 1, "requests.cpu": 2}, "same limit as cpu"),
        ({f"a.org/r{number}": 1 for number in range(101)}, "At most 100"),
    ],
)
def test_an_invalid_limit_is_refused_with_the_cause(hard, words):
    assert words in refusal(**hard)


SET_BY_HAND = st.dictionaries(st.sampled_from(amounts.COMPUTE), st.integers(0, 2**33).map(str))


@given(
    st.dictionaries(st.sampled_from(amounts.STANDARD[:3] + amounts.STANDARD[6:9]), st.integers(0, 2**33)),
    st.lists(st.dictionaries(st.sampled_from(container_defaults.KINDS), SET_BY_HAND), max_size=2),
)
def test_a_container_with_the_defaults_fits_the_quota(sizes, layers):
    hard = {name: f"{size}{'m' * name.endswith('cpu')}" for name, size in sizes.items()}
    found = container_defaults.effective(hard, layers)
    requests, limits = (amounts.by_key(found[key]) for key in container_defaults.KINDS)
    for name, room in amounts.by_key(hard).items():
        assert (limits[name.removeprefix("limits.")] if "." in name else requests[name]) <= room
    assert all(requests[name] <= limit for name, limit in limits.items())


@pytest.mark.lab
def test_quantities_are_parsed_as_the_api_server_parses_them(api_server):
    def stored(hard):
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}
        route = "/api/v1/namespaces/default/resourcequotas?dryRun=All"
        result = api_server.kubectl.attempt("create", "--raw", route, "-f", "-", stdin=json.dumps(quota))
        return None if result.returncode else json.loads(result.stdout)["spec"]["hard"]

    for text in SPELLINGS:
        assert amounts.parse(stored({"cpu": text})["cpu"]) == amounts.parse(text), text
    for text in MISTAKES:
        # Kubernetes reads a bare suffix as zero, which nobody means.
        assert stored({"cpu": text}) in (None, {"cpu": "0"}) and "not a quantity" in refusal(cpu=text), text
    others = ("hugepages-2Mi", "count/jobs.batch", "gold.storageclass.storage.k8s.io/requests.storage", "a.org/gpu")
    hard = amounts.for_quota(amounts.clean(dict.fromkeys((*amounts.STANDARD, *others), 2), ""))
    assert stored(hard) == hard
    assert stored(amounts.clean({others[2]: "1.1Gi"}, "")) == {others[2]: "1181116007"}
    assert stored({"gpu": "1"}) is None
