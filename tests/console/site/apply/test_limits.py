import pytest

from .helpers import assert_problems, by_api, manifest, post

BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
PROJECT = "{apiVersion: moorage.io/v1, kind: Project, metadata: {name: p}}"
OVER_LIMIT = {
    "size": ("#" * 5 * 1024 * 1024 + "\n", "larger than 5 MiB"),
    "documents": (f"--- {PROJECT}\n" * 5001, "more than 5,000 objects"),
    "items": (f"- {PROJECT}\n" * 5001, "more than 5,000 objects"),
    "hosts": ("nodes:\n" + "- {address: a, user: u, role: [etcd]}\n" * 5000, "more than 5,000 objects"),
    "nesting": ("[" * 1_000_000, "more than 40 deep"),
    "nesting in JSON": ('{"a":' * 41 + "1" + "}" * 41, "more than 40 deep"),
    "nesting by aliases": ("- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(45)), "more than 40 deep"),
    "an alias in itself": ("a: &a [*a]", "more than 40 deep"),
    "aliases": (BOMB, "more than 500,000 values"),
    "a long text by aliases": (f"- &a {'x' * 1_000_000}\n" + "- *a\n" * 100, "more than 500,000 values"),
    "passwords": ("".join(manifest("User", f"u{n}", password="x") for n in range(101)), "more than 100 passwords"),
}


@pytest.mark.parametrize("limit", OVER_LIMIT)
def test_a_file_over_a_limit_is_refused_before_any_write(world, django_assert_max_num_queries, limit):
    text, words = OVER_LIMIT[limit]
    with django_assert_max_num_queries(6):
        assert words in by_api(world.admin, text).errors[0][1]


def test_a_file_that_is_too_large_is_refused_each_way(world, way):
    assert_problems(way(world.admin, OVER_LIMIT["size"][0]).errors, (None, "larger than 5 MiB"))
    assert post(world.admin, OVER_LIMIT["size"][0]).status_code == 413


@pytest.mark.slow
def test_a_file_of_the_largest_size_is_applied_each_way(world, way):
    text = manifest("Project", "p")
    text += "#" * 63 + "\n" * (1 + (5 * 1024 * 1024 - len(text)) % 64)
    text += ("#" * 63 + "\n") * ((5 * 1024 * 1024 - len(text)) // 64)
    assert len(text) == 5 * 1024 * 1024
    assert way(world.admin, text).actions == {"p": "create"}


@pytest.mark.slow
def test_the_list_of_errors_is_capped(world):
    errors = by_api(world.admin, "".join(manifest("Project", f"P{n}") for n in range(300))).errors
    assert (len(errors), errors[-1]) == (201, (None, "There are more than these 200."))
