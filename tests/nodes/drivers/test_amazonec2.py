import asyncio

import pytest

from console.core.outcomes import Failed, Retry
from nodes.drivers import registry
from nodes.drivers.amazonec2 import api
from nodes.drivers.cloud.driver import cluster_name
from tests.support import ec2 as images
from tests.support.clouds import Bench
from tests.support.ec2 import Ec2

from .harnesses import Ec2Harness

pytestmark = list(Ec2Harness.marks)


@pytest.fixture
def ec2():
    with Ec2() as stand_in:
        yield stand_in


@pytest.fixture
def bench(ec2):
    return Bench(registry.named("amazonec2"), ec2.credential)


def launched(ec2):
    return [each for each in ec2.requests if each["Action"] == "RunInstances"][-1]


def test_the_defaults_give_canonicals_newest_ubuntu_an_encrypted_disk_and_guarded_metadata(ec2, bench):
    machine = bench.machine(tags="team,web")
    login = bench.create(machine)
    [instance], [disk] = ec2.instances, ec2.backend.volumes.values()
    assert (instance.image_id, disk.size, disk.encrypted) == (images.UBUNTU, 30, True)
    assert (login.address, login.internal_address) == (instance.public_ip, instance.private_ip)
    assert {each["key"]: each["value"] for each in instance.get_tags()} == {
        "Name": "web-1",
        "team": "web",
        "moorage.io/tenant": bench.account.tenant.hex,
        "moorage.io/cluster": bench.cluster.hex,
        "moorage.io/node": machine.uid.hex,
    }
    metadata = {"MetadataOptions.HttpTokens": "required", "MetadataOptions.HttpPutResponseHopLimit": "1"}
    assert metadata.items() <= launched(ec2).items()
    [peers] = [each for each in instance.dynamic_group_list if each.name == cluster_name(machine)]
    assert [(each.ip_protocol, each.source_group["GroupId"]) for each in peers.ingress_rules] == [("-1", peers.id)]


def test_each_setting_reaches_the_request(ec2, bench):
    vpc = ec2.backend.create_vpc("10.9.0.0/16")
    subnet = ec2.backend.create_subnet(vpc.id, "10.9.1.0/24", availability_zone="us-east-1b")
    group = ec2.backend.create_security_group("mine", "mine", vpc.id)
    placement = {"vpcId": vpc.id, "zone": "B", "securityGroup": group.id, "privateAddressOnly": True}
    disk = {"rootSize": "50", "volumeType": "GP2", "encryptEbsVolume": False}
    machine = bench.machine(instanceType="t4g.medium", podsReadMetadata=True, **placement, **disk)
    login = bench.create(machine)
    assert login.address == login.internal_address and login.address.startswith("10.9.1.")
    assert {
        "ImageId": images.ARM_UBUNTU,
        "NetworkInterface.1.SubnetId": subnet.id,
        "NetworkInterface.1.SecurityGroupId.3": group.id,
        "NetworkInterface.1.AssociatePublicIpAddress": "false",
        "BlockDeviceMapping.1.Ebs.VolumeSize": "50",
        "BlockDeviceMapping.1.Ebs.VolumeType": "gp2",
        "MetadataOptions.HttpPutResponseHopLimit": "2",
    }.items() <= launched(ec2).items()
    assert "BlockDeviceMapping.1.Ebs.Encrypted" not in launched(ec2)
    bench.remove(machine)
    assert ec2.holdings() == ["group mine"]


@pytest.mark.long
def test_pickers_follow_what_is_chosen(ec2, bench):
    assert "eu-west-1" in bench.choices("region")
    assert "eu-west-1a" in bench.choices("zone", region="eu-west-1")
    sizes = bench.choices("instanceType")
    assert sizes["t4g.medium"] == "t4g.medium: 2 vCPU (arm64), 4 GiB memory" and "t3.nano" not in sizes
    assert bench.choices("ami") == {
        images.UBUNTU: "Ubuntu 24.04 (2026-01-01)",
        images.DEBIAN_13: "Debian 13 (2026-01-01)",
    }
    assert list(bench.choices("ami", instanceType="t4g.medium")) == [images.ARM_UBUNTU]
    [subnet] = bench.choices("subnetId", zone="c").values()
    assert subnet.endswith("us-east-1c")


def test_what_ec2_would_refuse_is_named_before_anything_is_made(ec2, bench):
    nothing = "0123456789abcdef0"
    for settings, words in [
        ({"instanceType": "t9.vast"}, "no instance type t9.vast"),
        ({"ami": f"ami-{nothing}"}, f"no image ami-{nothing}"),
        ({"ami": images.ARM_UBUNTU}, "is for arm64, and t3.medium is x86_64"),
        ({"rootSize": 8}, "needs a disk of 15 GiB"),
        ({"subnetId": f"subnet-{nothing}"}, f"no subnet subnet-{nothing} in us-east-1"),
        ({"zone": "e"}, "t3.medium is not offered in us-east-1e"),
        ({"securityGroup": [f"sg-{nothing}"]}, f"no security group sg-{nothing}"),
        ({"iamInstanceProfile": "Absent"}, "Absent"),
    ]:
        with pytest.raises(Failed, match=words):
            bench.check(**settings)
    ec2.fail("RunInstances", 403, "UnauthorizedOperation", "Not authorized. Encoded authorization failure message: x")
    with pytest.raises(Failed, match=r"Not authorized \(UnauthorizedOperation\)"):
        bench.check()
    assert ec2.holdings() == []


def test_an_instance_that_is_listed_late_is_neither_made_twice_nor_left_behind(ec2, bench):
    machine = bench.machine()
    ec2.fail("RunInstances", 500, "InternalError", after_acting=True)
    with pytest.raises(Retry):
        bench.create(machine)
    ec2.late_lists = 1
    with pytest.raises(Retry, match="may not list it yet"):
        bench.remove(machine)
    ec2.late_lists = 3
    bench.create(machine)
    assert (ec2.calls.count("RunInstances"), len(ec2.instances)) == (2, 1)
    bench.remove(machine)
    assert ec2.holdings() == []


def test_an_instance_that_ends_as_it_starts_fails_with_the_cause_and_a_retry_takes_a_new_token(ec2, bench):
    def arm():
        ec2.before["DescribeInstances"] = lambda: ec2.discard(ec2.instances[0])

    machine, ec2.before["RunInstances"] = bench.machine(), arm
    with pytest.raises(Failed, match=r"is terminated: Client\.UserInitiatedShutdown"):
        bench.create(machine)
    bench.create(machine)
    assert [each.state for each in ec2.instances] == ["running"]


def test_a_group_that_is_known_late_or_released_late_is_waited_for(ec2, bench):
    machine = bench.machine()
    for action in ("AuthorizeSecurityGroupIngress", "RunInstances"):
        ec2.fail(action, 400, "InvalidGroup.NotFound")
        with pytest.raises(Retry):
            bench.create(machine)
    bench.create(machine)
    assert sorted(len(each.ingress_rules) for each in ec2.groups) == [1, 2]
    ec2.fail("DeleteSecurityGroup", 400, "DependencyViolation", times=3)
    bench.remove(machine)
    assert ec2.holdings() == []


def test_an_elastic_ip_is_taken_once_outlasts_a_stop_and_goes_with_its_machine(ec2, bench):
    machine = bench.machine(elasticIp=True)
    login = bench.create(machine)
    assert bench.create(machine) == login and [each.public_ip for each in ec2.backend.addresses] == [login.address]
    bench.set_power(machine, False)
    bench.set_power(machine, True)
    assert asyncio.run(bench.driver.address(bench.stored(machine))) == login.address
    bench.remove(machine)
    assert ec2.holdings() == []


def test_an_instance_with_no_elastic_ip_tells_its_new_address_after_a_stop(ec2, bench):
    machine = bench.machine()
    bench.create(machine)
    bench.set_power(machine, False)
    assert asyncio.run(bench.driver.address(bench.stored(machine))) is None
    bench.set_power(machine, True)
    assert asyncio.run(bench.driver.address(bench.stored(machine))) == ec2.instances[0].public_ip is not None


def test_the_consoles_own_aws_settings_are_not_used(ec2, bench, monkeypatch, tmp_path):
    with Ec2() as elsewhere:
        (tmp_path / ".aws").mkdir()
        for name in ("config", "credentials"):
            (tmp_path / ".aws" / name).write_text("this cannot be parsed")
        environment = {
            "HOME": str(tmp_path),
            "AWS_PROFILE": "absent",
            "AWS_ACCESS_KEY_ID": elsewhere.access_key,
            "AWS_SECRET_ACCESS_KEY": elsewhere.secret_key,
            "AWS_USE_FIPS_ENDPOINT": "true",
            "no_proxy": "",
            **dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "http_proxy"), elsewhere.url),
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        api._session.cache_clear()
        assert "accepts" in bench.test() and elsewhere.calls == []
        # Only opened, which sends nothing.
        plain = api.Ec2(Bench(bench.driver, {"accessKey": "a", "secretKey": "b"}).account, "eu-west-1")
        plain.open()
        assert plain.client.meta.endpoint_url == "https://ec2.eu-west-1.amazonaws.com"
