"""`./run test`."""

import argparse
import sys

from nodes.binaries.conda_forge import VERSIONS

from . import containment, provisions, streams

parser = argparse.ArgumentParser(prog="./run test", epilog="Other arguments go to pytest.", allow_abbrev=False)
depth = parser.add_mutually_exclusive_group()
depth.add_argument("--quick", action="store_true", help="only fast tests that need no console or cluster")
depth.add_argument("--full", action="store_true", help="add the long scenarios")
options, rest = parser.parse_known_args()

provisions.fetch(lab=not options.quick, browser=True, versions=VERSIONS if options.full else VERSIONS[:2])
provisions.fetch_for_plugins()
if options.full:
    provisions.fetch_for_long_tests()
    selection = []
elif options.quick:
    selection = ["-m", "not (lab or slow or long)"]
else:
    selection = ["-m", "not long"]
# A path or a value among the arguments picks a few tests, which run in one process.
workers = streams.arguments() if all(each.startswith("-") for each in rest) else []
sys.exit(containment.run("-m", "pytest", *selection, *workers, *rest))
