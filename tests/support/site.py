"""A whole console on an imported cluster, `far`, with a member and a viewer."""

from contextlib import contextmanager

import httpx2 as httpx

from .api_server import ApiServer
from .console import Console
from .world import PASSWORD


class Site:
    def __init__(self, console, server):
        self.console, self.server, self.admin = console, server, server.kubectl
        console.create("clusters/", "far", importedConfig={"kubeconfig": server.kubeconfig()})
        for name in ("mel", "vic"):
            console.create("users/", name)
        self.mel, self.vic = console.client("mel"), console.client("vic")

    def project(self, name, **spec):
        spec = {"members": ["mel"], "viewers": ["vic"], "clusters": {"far": {"hard": {"cpu": 4}}}, **spec}
        self.console.create("projects/", name, **spec)

    def namespace(self, name, phase="Available", **spec):
        """In a new project of the same name."""
        self.project(name)
        self.console.create(f"projects/{name}/namespaces/", name, **{"hard": {"cpu": 1}, **spec})
        self.console.until_phase(route := f"projects/{name}/namespaces/{name}/", phase, 60)
        return route

    def kubectl(self, person, route):
        return self.console.kubectl_from(person.post(f"{route}certificate/"))

    def with_token(self, name, *flags):
        """A client whose token has these flags, and that token's route."""
        headers = {"Authorization": f"Bearer {self.console.run('token', name, *flags).stdout.strip()}"}
        limits = httpx.Limits(max_keepalive_connections=0)
        client = httpx.Client(base_url=self.mel.base_url, headers=headers, trust_env=False, timeout=30, limits=limits)
        newest = self.console.get("tokens/?ordering=-creationTimestamp")["items"][0]
        return client, f"tokens/{newest['metadata']['name']}/"

    def status(self, route):
        return self.console.get(route)["status"]

    def uid(self, *arguments):
        return self.admin.attempt("get", *arguments, "-o", "jsonpath={.metadata.uid}").stdout

    def pages(self, name):
        """Signed in, as a browser without scripts."""
        self.console.patch(f"users/{name}/", password=PASSWORD)
        client = httpx.Client(base_url=self.console.url, trust_env=False, timeout=60)
        client.get("/accounts/login/")
        form = {"login": name, "password": PASSWORD, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
        assert client.post("/accounts/login/", data=form).is_redirect
        client.headers["X-CSRFToken"] = client.cookies["csrftoken"]
        return client

    def proxied(self, person, name="", **spec):
        return self.console.proxied(person, name, **{"clusterName": "far", **spec})


@contextmanager
def with_two_teams(folder):
    """mel is a member of the namespace `shop`, and vic its viewer. Neither has any right in `vault`."""
    with (
        ApiServer(folder) as server,
        server.controllers("node-lifecycle-controller"),
        Console() as console,
    ):
        site = Site(console.start(), server)
        site.namespace("shop")
        site.project("bank", members=[], viewers=[])
        console.create("projects/bank/namespaces/", "vault", hard={"cpu": 1})
        console.until_phase("projects/bank/namespaces/vault/", "Available")
        yield site
        assert "Traceback" not in console.output
