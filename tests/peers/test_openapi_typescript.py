"""A TypeScript client that openapi-typescript generates from a running console's schema."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.lab

PROGRAM = Path(__file__).with_name("typescript") / "create_cluster.ts"


def test_every_operation_generates_and_a_typed_program_uses_the_api(peers, console, tmp_path):
    (tmp_path / "node_modules").symlink_to(peers.path("node_modules"))
    (tmp_path / "package.json").write_text('{"type": "module"}')
    shutil.copy(PROGRAM, tmp_path)
    schema = console.start().get("schema/?format=json")
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    variables = {"PATH": os.environ["PATH"], "MOORAGE_SERVER": console.url, "MOORAGE_TOKEN": console.token("admin")}

    def run(*command):
        result = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=300)
        assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
        return result.stdout

    assert "⚠" not in run("node_modules/.bin/openapi-typescript", "schema.json", "--output", "moorage.ts")
    types = (tmp_path / "moorage.ts").read_text()
    declared = {operation["operationId"] for methods in schema["paths"].values() for operation in methods.values()}
    assert set(re.findall(r'operations\["(\w+)"\]', types)) == declared
    run("node_modules/.bin/tsc", "--strict", "--module", "nodenext", "--target", "es2022", PROGRAM.name)
    spec = json.loads(run("node", PROGRAM.with_suffix(".js").name))["spec"]
    assert (spec["description"], spec["rkeConfig"]["services"]["kubelet"]["config"]) == (
        "Written back",
        {"maxPods": 50},
    )
