"""Builds the plug-in in plugin_go/, once for each version of its source."""

import hashlib
import subprocess
from functools import cache
from pathlib import Path

from filelock import FileLock

from console.core.programs import conda
from console.environment import Environment

SOURCE = Path(__file__).with_name("plugin_go")
GO = "go==1.26.3[sha256=79ca91d63d14f0eb151a6e3e199b880e277e8485083f7001321b6c3178f877da]"


@cache
def binary():
    programs = Environment.read().cache / "programs"
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCE.rglob("*.go")))).hexdigest()
    built = programs / "test-plugin" / digest[:16]
    built.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(built.parent / "lock"):
        if not built.exists():
            print("Building the test plug-in ...", flush=True)
            go = conda.install(programs / "go-1.26.3", [GO], dependencies=False) / "bin" / "go"
            offline = {"CGO_ENABLED": "0", "GOPROXY": "off", "GOTOOLCHAIN": "local", "HOME": str(built.parent)}
            command = [go, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built.with_suffix(".draft")]
            subprocess.run(command, cwd=SOURCE, env=offline, check=True)
            built.with_suffix(".draft").rename(built)
    return built
