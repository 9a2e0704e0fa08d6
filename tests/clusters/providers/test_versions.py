import pytest

from clusters.providers.versions import upgrade_error


@pytest.mark.parametrize(
    ("running", "desired"),
    [("", "1.34"), ("1.34.3", ""), ("1.34.3", "1.34"), ("v1.33.4", "v1.34.3"), ("1.34.1-gke.200", "1.34.1")],
)
def test_a_control_plane_may_stay_or_move_up_one_minor_version(running, desired):
    assert upgrade_error(running, desired) == ""


@pytest.mark.parametrize(
    ("running", "desired"), [("1.34.3", "1.33"), ("v1.34.3", "1.34.1"), ("1.34.1-gke.200", "1.34.1-gke.100")]
)
def test_a_control_plane_cannot_be_downgraded(running, desired):
    assert f"cannot go back to {desired}" in upgrade_error(running, desired)


def test_a_control_plane_cannot_skip_a_minor_version():
    assert "Go to 1.33 first" in upgrade_error("1.32.9", "1.34")
