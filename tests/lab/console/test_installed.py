"""Moorage as pip installs it, away from the checkout."""

import re

import pytest

from console.environment import SOURCE_ROOT
from tests.support.console import BUILD_SECONDS, Console
from tests.support.packaging import install, wheel_in

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_reaches_ready_and_its_backup_manages_the_cluster_from_an_empty_home(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    entry = install(tmp_path / "venv", wheel_in(tmp_path) if source == "wheel" else f"git+{SOURCE_ROOT.as_uri()}")
    with Console() as first, Console() as second:
        first.entry = second.entry = entry
        first.start("demo", seconds=BUILD_SECONDS)
        assert "The cluster demo is Ready" in first.output and "`moorage demo --clean`" in first.output
        assets = re.findall(r'"(/static/[^"#]+)', first.pages.get("/clusters/demo/").raise_for_status().text)
        assert len(set(assets)) > 10 and all(first.pages.get(url).is_success for url in set(assets))
        if source == "git":
            return

        first.create("clusters/demo/snapshots/", "kept")
        snapshot = first.until_phase("clusters/demo/snapshots/kept/", "Ready")["status"]["file"]
        assert first.run("backup", "console.tar.gz").returncode == 0
        first.stop()
        assert second.run("restore", "console.tar.gz").returncode == 0
        second.start().patch("clusters/demo/nodepools/worker/", quantity=3)
        second.until_nodes_ready("demo", "control-1", "worker-1", "worker-2", "worker-3")
        assert len(second.kubectl("demo").get("nodes")["items"]) == 4
        assert (second.home / "backups" / snapshot).is_file()
        second.delete("clusters/demo/")
        assert not [*first.home.glob("hosts/*/"), *second.home.glob("hosts/*/")]
