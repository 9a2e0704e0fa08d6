"""Runs the command as a process of its own, on what could be another machine."""

import json
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tests.support.console import CHECKOUT
from tests.support.waiting import eventually


@dataclass(frozen=True)
class Shell:
    """It has an empty HOME, and no variable but those given."""

    folder: Path
    variables: dict

    def with_variables(self, **variables):
        """None unsets one."""
        return replace(self, variables={k: v for k, v in (self.variables | variables).items() if v is not None})

    def logged_out(self):
        return self.with_variables(MOORAGE_SERVER=None, MOORAGE_TOKEN=None)

    def run(self, line, *more, stdin=""):
        return subprocess.run(**self._process(line, more), input=stdin, capture_output=True, text=True, timeout=120)

    def ok(self, line, *more, stdin=""):
        """Returns the lines of standard output."""
        result = self.run(line, *more, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout.splitlines()

    def fails(self, code, line, *more, stdin=""):
        """Returns standard error."""
        result = self.run(line, *more, stdin=stdin)
        assert (result.returncode, "Traceback" in result.stderr) == (code, False), result.stdout + result.stderr
        return result.stderr

    def json(self, line):
        return json.loads("\n".join(self.ok(line, "-o", "json")))

    def apply(self, *documents, flags=""):
        return self.ok(f"apply -f - {flags}", stdin="".join(documents))

    def write(self, name, *texts):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text("".join(texts))

    @contextmanager
    def background(self, line):
        log = self.folder / f"{line.split()[0]}.log"
        with (
            log.open("w") as file,
            subprocess.Popen(**self._process(line, ()), stdin=subprocess.DEVNULL, stdout=file, stderr=file) as process,
        ):
            try:
                yield Running(process, log)
            finally:
                process.kill()

    def _process(self, line, more):
        return {"args": [*CHECKOUT, *line.split(), *more], "env": self.variables, "cwd": self.folder}


@dataclass
class Running:
    process: subprocess.Popen
    log: Path

    @property
    def output(self):
        return self.log.read_text()

    def until(self, text):
        eventually(lambda: text in self.output, 60, lambda: self.output)


def labelled(document, **labels):
    return document.replace("metadata:\n", f"metadata:\n  labels: {json.dumps(labels)}\n", 1)
