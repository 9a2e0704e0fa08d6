import json
import subprocess

from console.environment import Environment
from nodes.engine.releases import VERSIONS, Release


def program(name):
    return Release(VERSIONS[0]).binary(name).source(Environment.read().cache)


class Kubectl:
    def __init__(self, path, text=None):
        self.path = path
        if text:
            path.write_text(text)

    def attempt(self, *arguments, stdin=None):
        command = [program("kubectl"), f"--kubeconfig={self.path}", f"--cache-dir={self.path}.cache", *arguments]
        return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=200)

    def __call__(self, *arguments, stdin=None):
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def get(self, *arguments):
        return json.loads(self("get", *arguments, "-o", "json"))

    def create(self, *objects):
        self("create", "--validate=false", "-f", "-", stdin="".join(map(json.dumps, objects)))

    def refusal(self, *arguments, stdin=None):
        result = self.attempt(*arguments, stdin=stdin)
        assert result.returncode != 0, result.stdout
        return result.stderr

    def can_list_pods(self):
        return self.attempt("get", "pods", "--request-timeout=5s").returncode == 0

    def can_list_nodes(self):
        return self.attempt("get", "nodes", "--request-timeout=5s").returncode == 0
