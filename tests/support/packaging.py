"""Builds and installs Moorage as pip does. Its dependencies are borrowed, since no index can be reached."""

import subprocess
import sys
import sysconfig
import venv

from console.environment import SOURCE_ROOT

OFFLINE = ("--quiet", "--no-index", "--no-deps", "--no-build-isolation")


def install(folder, source):
    venv.create(folder)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    subprocess.run([folder / "bin/python", "-m", "pip", "install", *OFFLINE, source], check=True, cwd=folder)
    return [folder / "bin/moorage"]


def wheel_in(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", *OFFLINE, f"--wheel-dir={folder}", SOURCE_ROOT], check=True)
    return next(folder.glob("moorage-*.whl"))
