"""The remote command line from its start to its exit, beside Python doing nothing and a command that loads Django."""

import subprocess
import sys
from functools import partial

from tests.support.console import CHECKOUT, Console

from .report import check_target, show, timed

SAMPLES_PER_RUN = 5


def measure(runs):
    with Console(quiet=True) as console:
        console.start().create("projects/", "shop")
        environment = console.environment | {"MOORAGE_SERVER": console.url, "MOORAGE_TOKEN": console.token("admin")}
        run = partial(subprocess.run, env=environment, check=True, capture_output=True)

        def milliseconds(title, *command):
            run(command)  # compiles the code, and fills the console's caches
            return show(title, [1000 * timed(run, command) for _ in range(runs * SAMPLES_PER_RUN)], "ms")

        milliseconds("Baseline: Python doing nothing", sys.executable, "-c", "")
        milliseconds("Baseline: `export --local`, which loads Django", *CHECKOUT, "export", "--local", "projects/shop")
        milliseconds("`get --help`", *CHECKOUT, "get", "--help")
        milliseconds("`export`", *CHECKOUT, "export", "projects/shop")
        listing = milliseconds("`get projects`", *CHECKOUT, "get", "projects")
    check_target("Seconds for `get projects`", listing / 1000, 0.3)
