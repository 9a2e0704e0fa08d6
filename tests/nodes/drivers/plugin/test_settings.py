"""What is made of flags, and of the bytes and text that a plug-in sends. No plug-in runs."""

import asyncio
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from console.core.net import addresses
from console.core.values import nested
from console.core.values.nested import Trait
from console.core.values.problems import Invalid
from nodes.drivers.plugin import flags, gob, rpc, schema
from nodes.drivers.plugin.arguments import Arguments
from nodes.drivers.plugin.flags import Flag
from nodes.drivers.plugin.output import Output
from tests.support.world import new_key


def settings_of(*names, usage="", **annotations):
    hints = flags.hints(names[0].partition("-")[0], annotations)
    return flags.settings_of([Flag(name, "StringFlag", usage, "") for name in names], hints)


@pytest.mark.parametrize(
    ("name", "usage", "key", "nature"),
    [
        ("amazonec2-access-key", "", "accessKey", "credential"),
        ("amazonec2-secret-key", "", "secretKey", "secret credential"),
        ("amazonec2-ssh-keypath", "", "sshKeypath", "secret file"),
        (
            "generic-ssh-key",
            "SSH private key path (if not provided, default SSH key will be used)",
            "sshKey",
            "secret file",
        ),
        ("other-ssh-key", "SSH private key path", "sshKey", "secret file"),
        ("other-ca", "CA certificate path", "ca", "file"),
        ("linode-token", "", "token", "secret credential"),
        ("linode-root-pass", "", "rootPass", "secret"),
        ("openstack-cacert", "", "cacert", "file"),
        ("openstack-private-key-file", "", "privateKeyFile", "secret file"),
        ("openstack-user-data-file", "", "userDataFile", "file"),
        ("openstack-application-credential-id", "", "applicationCredentialId", ""),
        ("openstack-application-credential-secret", "", "applicationCredentialSecret", "secret"),
        ("openstack-keypair-name", "", "keypairName", ""),
        ("openstack-volume-device-path", "volume device path", "volumeDevicePath", ""),
        ("proxmoxve-proxmox-user-password", "", "proxmoxUserPassword", "secret"),
        ("proxmoxve-vm-image-file", "storage of the image file", "vmImageFile", ""),
        ("proxmoxve-vm-storage-path", "", "vmStoragePath", ""),
        ("vmwarevsphere-boot2docker-url", "", "boot2dockerUrl", ""),
        ("vmwarevsphere-cloud-config", "Filepath to a yaml file", "cloudConfig", "file"),
        ("vmwarevsphere-vcenter", "", "vcenter", "credential"),
        ("other-public-key-file", "", "publicKeyFile", "file"),
        ("url", "", "url", ""),
    ],
)
def test_the_flags_of_real_drivers_are_understood(name, usage, key, nature):
    [setting] = settings_of(name, usage=usage)
    found = {"secret": setting.is_secret, "file": setting.is_file, "credential": setting.in_credential}
    assert (setting.key, " ".join(word for word, is_so in found.items() if is_so)) == (key, nature)


def test_annotations_declare_the_credential_and_correct_a_guess():
    hints = {"publicCredentialFields": "User", "privateCredentialFields": "pin, token", "plainFields": "logFile"}
    settings = settings_of("x-user", "x-pin", "x-token", "x-log-file", "x-copy", "y-copy", fileFields="copy", **hints)
    config, credential = schema.config_schema(settings), schema.credential_schema(settings)
    assert list(config.declared()) == ["user", "pin", "token", "logFile", "copy", "copy2"]
    assert list(config.declared(Trait.MULTILINE)) == ["copy"]
    assert nested.parse(credential, {"user": "u", "pin": 1234}, "config").split() == ({"user": "u"}, {"pin": "1234"})
    with pytest.raises(Invalid, match="Give one of pin, token"):
        nested.parse(credential, {"user": "u"}, "config")
    assert schema.credential_schema(settings_of("x-token")) is None


def test_a_file_flag_never_passes_on_a_path_but_may_pass_on_a_url():
    settings = settings_of("x-cloudinit", usage="cloud-init filepath or url")
    path, url = (Arguments(settings, {"cloudinit": text}, {}) for text in ("/some/path", "https://a.test/x"))
    assert (path.flags["x-cloudinit"], path.files) == ("/store/given/cloudinit", {"cloudinit": "/some/path"})
    assert (url.flags["x-cloudinit"], url.files) == ("https://a.test/x", {})


@pytest.mark.parametrize(
    ("name", "value", "hosts"),
    [
        ("x-proxmox-host", "me@PVE.test:8006", ["pve.test"]),
        ("x-vcenter", "::1", ["::1"]),
        ("x-endpoints", "a.test, https://[::1]:5000/v3", ["a.test", "::1"]),
        ("x-anything", "http://a.test/x", ["a.test"]),
        ("x-anything", "localhost:80", ["localhost"]),
        ("x-image", "debian-12.1", []),
        ("x-password", "http://a.test", []),
    ],
)
def test_each_address_in_a_setting_is_checked(monkeypatch, name, value, hosts):
    checked = []

    async def resolve(host, port, trusted):
        checked.append(host)

    monkeypatch.setattr(addresses, "resolve", resolve)
    [setting] = settings = settings_of(name)
    asyncio.run(Arguments(settings, {setting.key: value}, {}).check_addresses(False))
    assert checked == hosts


def stream_of(data):
    stream = asyncio.StreamReader()
    stream.feed_data(data)
    stream.feed_eof()
    return stream


def test_output_is_masked_in_other_encodings_and_is_bounded():
    async def read():
        printed = f"url?t=a%2Fb+c\r\n{new_key()}basic YS9iIGM=\n{'x' * 70_000}\n" + "more\n" * 1000
        await output.read_log(stream_of(printed.encode()))

    output = Output(["a/b c"])
    asyncio.run(read())
    lines = list(map(output.masked_line, output.take()))
    assert (lines[:3], len(lines)) == (["url?t=[hidden]", "[hidden]", "basic [hidden]"], 500)


@given(st.integers(0, 150), st.binary(min_size=1, max_size=4))
def test_a_corrupt_reply_raises_only_garbled_or_eof(place, noise):
    sound = rpc.ENCODER.definitions() + rpc.options("*rpcdriver.RPCFlags", {"a": ["b"], "c": -1})

    async def read(data):
        return await gob.Decoder(stream_of(data).readexactly).read()

    assert asyncio.run(read(sound)).value["Values"]["c"].value == -1
    with suppress(gob.Garbled, EOFError):
        asyncio.run(read(sound[:place] + noise + sound[place + len(noise) :]))
