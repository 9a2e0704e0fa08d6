import gzip
import io
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from console.core.outcomes import Failed
from nodes.drivers.plugin import unpacking

NAME = "docker-machine-driver-Harbour_v1.2_linux"
PROGRAM = Path(sys.executable).read_bytes()[:64] + b"the plug-in"
FOR_ANOTHER_PROCESSOR = PROGRAM[:18] + b"\x16\x00"
FOR_MACOS = b"\xcf\xfa\xed\xfe" + bytes(20)


def as_tar(files, compression="gz"):
    """Text in place of bytes makes a link."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode=f"w:{compression}") as tar:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def as_zip(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return packed.getvalue()


@pytest.fixture
def unpack(tmp_path):
    def run(content, file_name="download"):
        (folder := tmp_path / "folder").mkdir()
        (folder / "download").write_bytes(content)
        return unpacking.unpack(folder / "download", file_name, folder / "program"), (folder / "program").read_bytes()

    yield run
    assert {path.name for path in tmp_path.rglob("*")} <= {"folder", "download", "download.plain", "program"}


RELEASE = {
    "README.md": b"# Harbour",
    f"__MACOSX/._{NAME}": b"\x00\x05",
    f"{NAME}.sha256": b"0" * 64,
    f"darwin/{NAME}": FOR_MACOS,
    f"s390x/{NAME}": FOR_ANOTHER_PROCESSOR,
    f"./linux/{NAME}": PROGRAM,
}


@pytest.mark.parametrize(
    "content", [*(as_tar(RELEASE, each) for each in ("", "gz", "bz2", "xz")), as_zip(RELEASE)], ids=range(5)
)
def test_the_build_for_this_machine_is_found_in_an_archive(unpack, content):
    assert unpack(content) == ("harbour", PROGRAM)


@pytest.mark.parametrize("content", [PROGRAM, gzip.compress(PROGRAM)], ids=["plain", "gzip"])
def test_a_bare_program_is_named_by_its_url(unpack, content):
    assert unpack(content, NAME) == ("harbour", PROGRAM)


REFUSED = {
    "a page": (b"<!doctype html>", "NotAPlugin"),
    "nothing": (b"", "NotAPlugin"),
    "no plug-in": (as_tar({"other": PROGRAM}), "NotAPlugin"),
    "a link": (as_tar({NAME: "other", "other": PROGRAM}), "NotAPlugin"),
    "macOS": (FOR_MACOS, "WrongPlatform"),
    "another processor": (as_zip({NAME: FOR_ANOTHER_PROCESSOR}), "WrongPlatform"),
    "tar, upwards": (as_tar({NAME: PROGRAM, "../outside": b"x"}), "BadArchive"),
    "tar, absolute": (as_tar({f"/no/such/folder/{NAME}": PROGRAM}), "BadArchive"),
    "zip, upwards": (as_zip({f"..\\{NAME}": PROGRAM}), "BadArchive"),
    "cut tar": (as_tar(RELEASE)[:-30], "BadArchive"),
    "cut zip": (as_zip(RELEASE)[:-30], "BadArchive"),
    "damaged bzip2": (b"BZh9" + bytes(50), "BadArchive"),
    "large tar": (as_tar({"padding": bytes(200_000), NAME: PROGRAM}), "TooLarge"),
    "large zip": (as_zip({NAME: PROGRAM + bytes(200_000)}), "TooLarge"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_download_that_is_not_a_valid_plugin_is_refused(unpack, monkeypatch, case):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(Failed) as raised:
        unpack(REFUSED[case][0])
    assert raised.value.reason == REFUSED[case][1]
