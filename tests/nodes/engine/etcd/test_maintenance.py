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
