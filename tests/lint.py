"""`./run lint`: ruff on all code, mypy on the source, and the direction of imports."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])

with tempfile.TemporaryDirectory() as home:  # mypy loads the settings, which make keys in the home
    results = [
        subprocess.run([Path(sys.executable).with_name(tool), *arguments], env={**os.environ, "MOORAGE_HOME": home})
        for tool, *arguments in CHECKS
    ]
sys.exit(any(result.returncode for result in results))
