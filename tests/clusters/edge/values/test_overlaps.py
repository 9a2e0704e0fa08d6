from ipaddress import ip_network

from hypothesis import given
from hypothesis import strategies as st

from clusters.edge.values import overlaps

networks = st.builds(
    lambda number, bits: ip_network((0x0A000000 + number, bits), strict=False), st.integers(0, 63), st.integers(26, 32)
)


def claims_of(*owners):
    uses = st.sampled_from(["pods", "nodes", "needed"])
    return st.lists(st.builds(overlaps.Claim, networks, uses, st.sampled_from(owners), st.just("")), max_size=6)


@given(claims_of("own"), claims_of("a", "b", "c"))
def test_one_pass_finds_what_comparing_every_pair_finds(own, others):
    expected = {
        theirs.owner
        for ours in own
        for theirs in others
        if ours.network.overlaps(theirs.network) and (ours.use != theirs.use or ours.use == "pods")
    }
    assert {each.other.owner for each in overlaps.between(own, others)} == expected
