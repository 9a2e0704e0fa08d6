"""A client of the API, as openapi-python-client generates it."""

import importlib
import json
import subprocess
import sys

import httpx

PACKAGE = "moorage_client"


class GeneratedClient:
    def __init__(self, schema, folder):
        """Any warning of the generator is a failure."""
        (folder / "schema.json").write_text(json.dumps(schema))
        (folder / "config.yaml").write_text("post_hooks: []")  # these only format the code
        options = ["--path=schema.json", "--config=config.yaml", "--meta=none", f"--output-path={PACKAGE}"]
        command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning", *options]
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
        self.schema, self.folder = schema, folder

    def __enter__(self):
        sys.path.insert(0, str(self.folder))
        self.models, self.types = self._load("models"), self._load("types")
        return self

    def __exit__(self, *_):
        sys.path.remove(str(self.folder))
        for name in [name for name in sys.modules if name.partition(".")[0] == PACKAGE]:
            del sys.modules[name]

    def operation(self, method, route):
        """The module that was generated for an operation."""
        declared = self.schema["paths"][f"/api/v1/{route}"][method]
        return self._load(f"api.{declared['tags'][0]}.{declared['operationId'].replace('__', '_')}")

    def connect(self, url, token, **options):
        options = {"trust_env": False, **options}
        client = self._load("client").AuthenticatedClient
        return client(url, token, timeout=httpx.Timeout(30), raise_on_unexpected_status=True, httpx_args=options)

    def in_process(self, person):
        """A client whose requests go to Django's test client, and so stay in the test's transaction."""

        def answer(request):
            content_type, headers = request.headers.get("content-type", ""), {"Accept": request.headers["accept"]}
            target = request.url.raw_path.decode()
            response = person._api.generic(request.method, target, request.read(), content_type, headers=headers)
            return httpx.Response(response.status_code, headers=dict(response.headers), content=response.getvalue())

        return self.connect("http://localhost", person.token.secret, transport=httpx.MockTransport(answer))

    def _load(self, name):
        return importlib.import_module(f"{PACKAGE}.{name}")
