import pytest

from nodes.values.etcd.members import Member

MIB = 1 << 20


@pytest.mark.parametrize(
    ("version", "is_due"),
    [
        *((version, False) for version in ("3.4.16", "3.4.37", "3.5.22", "3.6.4", "3.3.27", "")),
        *((version, True) for version in ("3.4.38", "3.5.23", "3.6.5", "3.7.0-rc.1")),
    ],
)
def test_only_a_version_that_cannot_corrupt_its_data_is_defragmented_routinely(version, is_due):
    assert Member("1", "a", "", version=version, size=200 * MIB, size_in_use=MIB).needs_defragmenting is is_due


@pytest.mark.parametrize(("size", "in_use", "is_due"), [(2048, 2000, True), (16, 4, True), (2048, 2047, False)])
def test_a_full_member_is_defragmented_on_any_version_once_that_makes_room(size, in_use, is_due):
    full = Member("1", "a", "", version="3.4.16", size=size * MIB, size_in_use=in_use * MIB, alarms=("NOSPACE",))
    assert full.needs_defragmenting is is_due


@pytest.mark.parametrize(
    ("size", "in_use", "helps"),
    [(33_710_080, 31_875_072, True), (31 * MIB, 30 * MIB, False), (34 * MIB, 33 * MIB, False)],
)
def test_a_small_gain_counts_if_it_brings_the_file_below_the_quota(size, in_use, helps):
    assert Member("1", "a", "", size=size, size_in_use=in_use).can_shrink_below(32 * MIB) is helps
