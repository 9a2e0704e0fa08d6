from decimal import Decimal

import pytest

from clusters.kube import quantities


@pytest.mark.parametrize(
    ("text", "amount"),
    [
        ("1n", "0.001"),
        ("1500u", "0.002"),
        ("1.5Gi", "1610612736"),
        ("12E", 2**63 - 1),
        ("12E3", "12000"),
        ("1e2000000000", 2**63 - 1),
        ("1e-2000000000", "0.001"),
        ("0e2000000000", "0"),
        ("-5", "0"),
    ],
)
def test_a_quantity_is_rounded_up_and_kept_within_what_kubernetes_counts(text, amount):
    assert quantities.parse_quantity(text) == Decimal(amount)
