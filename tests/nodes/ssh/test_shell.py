import subprocess

import pytest

from console.core.net import ssh
from nodes.ssh import shell


@pytest.mark.parametrize(
    ("mark", "is_marked", "runs"),
    [
        ("ours c/n", True, True),
        ("theirs d/n", True, False),
        ("theirs d/n", False, False),
        (None, True, False),
        (None, False, True),
    ],
)
def test_no_command_runs_on_a_host_that_the_node_no_longer_owns(tmp_path, mark, is_marked, runs):
    if mark:
        (tmp_path / "owner").write_text(f"{mark}\n")
    check = shell.owner_check(ssh.Hop(address="a", user="u", key="k", owner="ours", is_marked=is_marked))
    script = check.replace(shell.OWNER_FILE, str(tmp_path / "owner")) + "echo ran"
    result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
    assert (result.stdout == "ran\n", shell.NOT_OURS in result.stderr) == (runs, not runs)
