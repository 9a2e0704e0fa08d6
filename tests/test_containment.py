import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests import containment


def test_the_record_names_the_running_test_and_the_free_memory(request):
    if containment.RECORD not in os.environ:
        pytest.skip("It needs the record that `./run test` keeps.")
    assert f" MiB free: {request.node.nodeid}\n" in Path(os.environ[containment.RECORD]).read_text()


@pytest.mark.slow
def test_a_run_sees_only_its_own_processes_and_returns_its_status(tmp_path):
    if not os.environ.get(containment.ISOLATED):
        pytest.skip("It needs the namespaces that `./run test` makes for root.")
    inner = "import psutil, sys; print(psutil.pids()); sys.exit(3)"
    outer = f"import sys; from tests import containment; sys.exit(containment.run('-c', {inner!r}))"
    environment = {**os.environ, "MOORAGE_CACHE": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", outer], env=environment, capture_output=True, text=True)
    assert result.returncode == 3
    assert result.stdout.splitlines()[-1].count(",") == 1 < len(psutil.pids())
