import pytest

from clusters.edge.values import addresses, endpoints
from console.core.values.problems import Invalid
from tests.clusters.edge.meshes import connector


def parsed(**changes):
    return endpoints.parse([connector("far", 1, **changes)], "far", "endpoints")


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("subnets", "0.0.0.0/0", "default route"),
        ("subnets", "128.0.0.0/1", "default route"),
        ("subnets", "2000::/3", "default route"),
        ("subnets", "127.0.0.0/24", "loopback"),
        ("subnets", "169.0.0.0/8", "link-local"),
        ("subnets", "fe80::/64", "link-local"),
        ("subnets", "10.1.2.3/16", "Did you mean 10.1.0.0/16"),
        ("subnets", "10.1.2.3", "Enter a range"),
        ("subnets", "10.1.0.0/16;true", "is not a range"),
        ("subnets", [1], "list of text"),
        ("subnets", ["10.1.0.0/16"] * 5001, "at most 5,000"),
        ("nodeSubnets", "fd00::1%$(true)", "is not an address"),
        ("nodeSubnets", "224.0.0.1", "multicast"),
        *(("publicAddresses", each, "loopback") for each in ("127.0.0.1", "localhost", "[::1]", "::ffff:7f00:1")),
        *(("publicAddresses", each, "is not an address") for each in ("127.1", "0x7f000001", "%any", "a.example:500")),
        *(("publicAddresses", each, "is not an address") for each in ("192.0.2.0/24", "192.0.2.1-192.0.2.9", "-x")),
        ("name", "far2.connector", "far.NODE"),
        ("name", "far.a\n}", "far.NODE"),
        ("name", "fabedge-client", "own certificate"),
        ("id", "%any", "subject"),
        ("id", 'C=CN, O=a"b, CN=far.connector', "subject"),
        ("id", "C=CN, O=*, CN=far.connector", "subject"),
        ("type", "Hub", "Connector or EdgeNode"),
        ("port", 65536, "65535"),
        ("subnet", "10.1.0.0/16", "Did you mean 'subnets'"),
    ],
)
def test_an_invalid_value_is_refused_with_its_cause(key, value, words):
    with pytest.raises(Invalid, match=words) as refusal:
        parsed(**{key: value})
    assert [each.field for each in refusal.value.problems] == [f"endpoints.0.{key}"]


def test_an_endpoint_is_normalised():
    typed = {
        "Name": " Connector ",
        "type": "connector",
        "port": "500",
        "publicaddresses": " 192.0.2.1 ,192.0.2.1",
        "subnets": ["10.101.0.0/16 ", ""],
        "nodeSubnets": ["192.168.1.1/32"],
    }
    assert endpoints.parse([typed], "far", "endpoints") == parsed() == [connector("far", 1)]


def test_an_ipv6_range_is_normalised():
    assert addresses.parse_range("FD96:EE88:0:1::0/116") == "fd96:ee88:0:1::/116"


def test_two_spellings_of_one_endpoint_are_refused():
    with pytest.raises(Invalid, match="twice"):
        endpoints.parse([{"Name": " Connector "}, connector("far", 1)], "far", "endpoints")
