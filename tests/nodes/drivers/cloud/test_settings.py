from ipaddress import IPv4Address, IPv4Network

import pytest

from clusters.values.addressing import Addressing
from console.core.values import nested
from console.core.values.problems import Invalid
from nodes.drivers.amazonec2.driver import Ec2Driver
from nodes.drivers.amazonec2.settings import Ec2Config, Ec2Credential
from nodes.drivers.hetzner.driver import HetznerDriver
from nodes.drivers.hetzner.settings import HetznerConfig, HetznerCredential

REQUIRED = {Ec2Credential: {"accessKey": "a", "secretKey": "b"}, HetznerCredential: {"apiToken": "t"}}


def parse(schema, **settings):
    return nested.parse(schema, REQUIRED.get(schema, {}) | settings, "config")


@pytest.mark.parametrize(
    ("schema", "key", "typed", "clean"),
    [
        (Ec2Config, "region", " EU-West-1\r\n", "eu-west-1"),
        (Ec2Config, "region", "US-GOV-WEST-1", "us-gov-west-1"),
        (Ec2Config, "rootSize", "40", 40),
        (Ec2Config, "tags", "team, web,cost,12", {"team": "web", "cost": 12}),
        (Ec2Config, "sshRanges", "192.0.2.9,\r\n10.0.0.0/8 192.0.2.9/32", ["10.0.0.0/8", "192.0.2.9/32"]),
        (Ec2Config, "openPort", [443, "443/TCP", "", "80-80"], ["80/tcp", "443/tcp"]),
        (Ec2Config, "userdata", "\ufeff#cloud-config\r\npackages: [jq]\r\n", "#cloud-config\npackages: [jq]"),
        (HetznerConfig, "image", 900, "900"),
        (HetznerConfig, "serverType", "", "CX23"),
        (HetznerCredential, "apiToken", " Token\n", "Token"),
        (HetznerCredential, "endpoint", "https://cloud.invalid/v1/", "https://cloud.invalid/v1"),
    ],
)
def test_settings_as_people_type_them_mean_the_same_and_survive_storage(schema, key, typed, clean):
    settings = parse(schema, **{key: typed})
    assert settings == parse(schema, **{key: clean}) == schema.restore(*settings.split())


@pytest.mark.parametrize(
    ("schema", "key", "value", "words"),
    [
        *(
            (Ec2Config, "region", each, "such as eu-west-1")
            for each in ("a.invalid/", "us-east-1.invalid", "us-east-1@a")
        ),
        (Ec2Credential, "defaultRegion", "us-east-1#", "such as eu-west-1"),
        (Ec2Config, "zone", "eu-west-1a", "not in us-east-1"),
        (Ec2Config, "ami", "ami-*", "such as ami-"),
        (Ec2Config, "tags", {"moorage.io/node": "x"}, "reserved"),
        (Ec2Config, "tags", "odd", "keys with their values"),
        (Ec2Config, "sshUser", "root", "other than root"),
        (Ec2Config, "sshUser", "a\nb", "other than root"),
        (Ec2Config, "sshRanges", [], "at least one range"),
        (Ec2Config, "sshRanges", ["10.1.2.3/8"], "That would be 10.0.0.0/8"),
        (Ec2Config, "apiRanges", ["::/0"], "not an IPv4"),
        (Ec2Config, "apiRanges", [f"10.0.0.{each}" for each in range(21)], "at most 20"),
        (Ec2Config, "openPort", ["90-80"], "not a port"),
        (Ec2Config, "userdata", "packages: [jq]", "Start it with #cloud-config"),
        (Ec2Config, "userdata", "#cloud-config\na: 1\na: 2", "Line 3: A key appears twice"),
        (Ec2Config, "userdata", "#cloud-config\n- jq", "one mapping"),
        pytest.param(Ec2Config, "userdata", "#!" + "é" * 5000, "at most 10,000 bytes", id="long user data"),
        (HetznerConfig, "networkRange", "8.8.0.0/16", "within 10.0.0.0/8"),
        (HetznerConfig, "networkRange", "172.16.0.0/12", "gateway"),
        (HetznerConfig, "serverLabel", {"team": "a,b=c"}, "letters, digits"),
        (HetznerCredential, "apiToken", "hunter2\r\nX: y", "Paste it alone"),
        (HetznerCredential, "endpoint", "https://me:hunter2@cloud.invalid", "cannot hold a user name"),
    ],
)
def test_a_bad_setting_is_refused_by_name(schema, key, value, words):
    with pytest.raises(Invalid) as raised:
        parse(schema, **{key: value})
    [problem] = raised.value.problems
    assert problem.field == f"config.{key}" and words in problem.message and "hunter2" not in problem.message


@pytest.mark.parametrize(
    ("driver", "settings", "pods", "words"),
    [
        (Ec2Driver(), {}, "10.42.0.0/16", ""),
        (Ec2Driver(), {}, "172.16.0.0/12", "overlaps the cluster's pod range 172.16.0.0/12"),
        (Ec2Driver(), {"vpcId": "vpc-01234567"}, "172.16.0.0/12", ""),
        (HetznerDriver(), {}, "10.42.0.0/16", ""),
        (HetznerDriver(), {"networkRange": "10.43.1.0/24"}, "10.42.0.0/16", "overlaps the cluster's service range"),
        (HetznerDriver(), {}, "172.31.0.0/16", "gateway 172.31.1.1"),
    ],
)
def test_ranges_that_overlap_the_clusters_are_a_conflict(driver, settings, pods, words):
    addressing = Addressing(IPv4Network(pods), IPv4Network("10.43.0.0/16"), IPv4Address("10.43.0.10"), "cluster.local")
    conflict = driver.conflict(parse(driver.config_schema, **settings), addressing)
    assert words in conflict and bool(conflict) == bool(words)
