"""What keeps running: `get -w` and `wait`."""

import signal

import pytest

from tests.console.site.apply.helpers import manifest

from .helpers import labelled

pytestmark = pytest.mark.lab


def test_a_watch_shows_what_matches_as_it_comes_and_goes(shell):
    shell.apply(labelled(manifest("Project", "shop"), team="web"))
    with shell.background("get projects -w -l team=web") as watch:
        watch.until("shop")
        shell.apply(manifest("Project", "other"), labelled(manifest("Project", "blog"), team="web"))
        watch.until("blog")
        shell.ok("delete project shop")
        watch.until("Deleted")
        watch.process.send_signal(signal.SIGINT)
        assert watch.process.wait(10) == 130
    assert (watch.output.split()[0], "other" in watch.output) == ("NAME", False)
    assert watch.output.splitlines()[-1].split()[:2] == ["shop", "Deleted"]


def test_a_watch_and_a_wait_outlast_the_console_s_restart(server, tenant, shell):
    shell.apply(manifest("Project", "shop"), manifest("ConfigMap", "before"))
    with (
        shell.background("get configmaps -w -o name") as watch,
        shell.background("wait project shop --for delete") as waiting,
    ):
        watch.until("configmap/before")
        waiting.until("project/shop: ")
        assert "Traceback" not in server.output  # a start empties the log
        server.stop()
        try:
            watch.until("Trying again.")
            waiting.until("Still waiting.")
        finally:
            server.start()
        shell.apply(manifest("ConfigMap", "after"))
        shell.ok("delete project shop")
        watch.until("configmap/after")
        assert (watch.output.count("configmap/before"), waiting.process.wait(60)) == (1, 0)
