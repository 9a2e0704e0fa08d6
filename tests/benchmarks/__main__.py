"""`./run bench [NAME]`. Each benchmark prints its figures beside a baseline from the same run."""

import argparse
import importlib
import os
import platform
import sys
import warnings

import psutil

from nodes.binaries.conda_forge import VERSIONS
from tests import containment, provisions

warnings.filterwarnings("ignore", module=r"asyncssh\.crypto")
NAMES = (
    "apply",
    "browser",
    "client",
    "handover",
    "hosts",
    "neighbours",
    "nodes",
    "provision",
    "startup",
    "stored",
    "tenancy",
    "unreachable",
    "upgrade",
    "watching",
)

parser = argparse.ArgumentParser(prog="./run bench")
parser.add_argument("name", nargs="?", choices=NAMES, help="all of them by default")
parser.add_argument("--runs", type=int, help="3 by default, and 5 for provision")
parser.add_argument("--prepared", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()

if not options.prepared:
    provisions.fetch(lab=options.name not in ("client", "startup", "stored"), browser=True, versions=VERSIONS[:2])
    sys.exit(containment.run("-m", __package__, "--prepared", *sys.argv[1:]))

print(f"{os.cpu_count()} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, Python {platform.python_version()}")
for name in [options.name] if options.name else NAMES:
    print(f"\n{name}")
    containment.log(f"benchmark {name}")
    benchmark = importlib.import_module(f"{__package__}.{name}")
    benchmark.measure(options.runs or getattr(benchmark, "DEFAULT_RUNS", 3))
