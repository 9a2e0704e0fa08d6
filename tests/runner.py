"""`./run test`."""

import argparse
import sys

from nodes.binaries.releases import VERSIONS

from . import containment, provisions

parser = argparse.ArgumentParser(prog="./run test", epilog="Other arguments go to pytest.", allow_abbrev=False)
depth = parser.add_mutually_exclusive_group()
depth.add_argument("--quick", action="store_true", help="only what needs no console, cluster or browser")
depth.add_argument("--full", action="store_true", help="add the long scenarios")
options, rest = parser.parse_known_args()

provisions.fetch(lab=not options.quick, browser=True, versions=VERSIONS if options.full else VERSIONS[:1])
provisions.fetch_for_plugins()
selection = [] if options.full else ["-m", "not lab" if options.quick else "not long"]
if not all(each.startswith("-") for each in rest):
    sys.exit(containment.run("-m", "pytest", *selection, *rest))

# Clusters take the whole machine, and some of their tests count what is on it. All others share it.
alone = ["tests/lab", "tests/browser"]
rounds = [["-n", "auto", "--maxprocesses=4", "--dist=loadfile", *(f"--ignore={each}" for each in alone)]]
rounds += [alone] * (not options.quick)
statuses = [containment.run("-m", "pytest", *selection, *each, *rest) for each in rounds]
sys.exit(next(filter(None, statuses), 0))
