"""A whole console, started and used as a person would."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import httpx2 as httpx
import psutil
import psycopg
import pytest

from console.environment import SOURCE_ROOT, TLS_PORT_OFFSET, Environment
from nodes.drivers.local import privilege

from . import database_template, tokens
from .kubectl import Kubectl
from .waiting import eventually, free_port, free_port_with

BUILD_SECONDS = 400
CHECKOUT = [sys.executable, SOURCE_ROOT / "manage.py"]
CONTROL = {"etcd": True, "controlPlane": True}
ALL_ROLES = {**CONTROL, "worker": True}
#: `rkeConfig` for a test that waits for a node to turn NotReady. A kubelet renews its lease every 10 s.
#: Do not use it where API servers restart, since healthy nodes then turn NotReady too.
QUICK_NODE_LOSS = {
    "services": {"kubeController": {"extraArgs": {"node-monitor-grace-period": "20s", "node-monitor-period": "1s"}}}
}
#: Settings for a console whose worker is killed many times.
SHORT_LEASE = {"MOORAGE_LEASE_SECONDS": "5"}


def require_local_hosts():
    if obstacle := privilege.why_unavailable():
        pytest.skip(obstacle)


class Console:
    #: Set for tests, whose consoles then skip initdb and migrating. Benchmarks measure those too.
    database_template = None
    #: What verifies `url`, if that is https.
    trust = True
    api_timeout = 30

    def __init__(self, quiet=False, **variables):
        self.quiet = quiet
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-lab-"))
        self.home, self.log = self.folder / "home", self.folder / "console.log"
        self.port = free_port_with(TLS_PORT_OFFSET)
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"},
            "MOORAGE_HOME": str(self.home),
            "MOORAGE_CACHE": str(Environment.read().cache),
            "MOORAGE_PORT": str(self.port),
            "MOORAGE_EDGE_PORT": str(free_port()),
            # A developer's own login must never get a test's commands.
            "MOORAGE_CONFIG": str(self.folder / "logins.json"),
            **dict.fromkeys(("MOORAGE_SERVER", "MOORAGE_TOKEN", "MOORAGE_CONTEXT"), ""),
            **variables,
        }
        self.launcher, self.entry = [], CHECKOUT
        self.process = self.password = None
        self._is_from_template = False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        if not self.quiet:
            print(self.output)
        if (self.home / "hosts").exists() and not self.launcher:
            for host in list((self.home / "hosts").iterdir()):
                self.hostctl("remove", name=host.name)
            self.hostctl("remove_fence")
        shutil.rmtree(self.folder)

    def start(self, *arguments, seconds=90):
        if self._may_use_template():
            database_template.copy(self.database_template, self.home)
            self._is_from_template = True
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                self._command(*arguments or ["up"]),
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        eventually(
            lambda: "Ctrl-C stops it" in self.output or self.process.poll() is not None, seconds, lambda: self.output
        )
        assert self.process.poll() is None, self.output
        if shown := re.search(r"Password:  (\S+)  \(shown", self.output):
            self.password = shown[1]
        return self

    def stop(self):
        """Sends Ctrl-C to the whole process group, as a terminal does."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
            self.process.wait(60)

    def run(self, *arguments):
        command = self._command(*arguments)
        return subprocess.run(
            command, env=self.environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300
        )

    @property
    def output(self):
        return self.log.read_text() if self.log.exists() else ""

    def processes(self):
        supervisor = psutil.Process(self.process.pid)
        return [supervisor, *supervisor.children(recursive=True)]

    def pid(self, name):
        return int((self.home / "run" / f"{name}.pid").read_text().split()[0])

    def kill_worker(self):
        """The supervisor starts a new worker, which takes over once the old one's leases have expired."""
        os.kill(self.pid("worker"), signal.SIGKILL)

    def database(self):
        return psycopg.connect(replace(Environment.read(), home=self.home).database_url, autocommit=True)

    def alerts(self, query=""):
        """The specs of the attention items, but for the end of life that every release on conda-forge has reached."""
        items = self.get(f"attention/{query}")["items"]
        return [item["spec"] for item in items if item["spec"]["reason"] != "EndOfLife"]

    def database_dump(self):
        with self.database() as database:
            tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            return str([database.execute(f'SELECT t::text FROM "{table}" t').fetchall() for [table] in tables])

    def is_ready(self):
        try:
            return httpx.get(f"{self.url}/readyz", trust_env=False, timeout=20).is_success
        except httpx.TransportError:
            return False

    def token(self, user):
        """The command takes three seconds to load, so a running console with a known schema gets a row instead."""
        if self._is_from_template and self.process.poll() is None:
            with self.database() as database:
                return tokens.insert(database, user)
        result = self.run("token", user)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def client(self, user="admin"):
        headers = {"Authorization": f"Bearer {self.token(user)}"}
        limits = httpx.Limits(max_keepalive_connections=0)
        options = {"verify": self.trust, "trust_env": False, "timeout": self.api_timeout, "limits": limits}
        return httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, **options)

    @cached_property
    def api(self):
        return self.client()

    @cached_property
    def pages(self):
        """An HTTP client for pages, signed in as the first user."""
        client = httpx.Client(base_url=self.url, trust_env=False, timeout=30)
        secret = client.get("/accounts/login/").cookies["csrftoken"]
        form = {"login": "admin", "password": self.password, "csrfmiddlewaretoken": secret}
        assert client.post("/accounts/login/", data=form).is_redirect
        return client

    def get(self, route):
        return self.api.get(route).raise_for_status().json()

    def create(self, route, name, **spec):
        response = self.api.post(route, json={"metadata": {"name": name}, "spec": spec})
        assert response.status_code == 201, response.text
        return response.json()

    def patch(self, route, **spec):
        response = self.api.patch(route, json={"spec": spec})
        assert response.status_code == 200, response.text

    def delete(self, route):
        response = self.api.delete(route)
        assert response.status_code in (202, 204), response.text
        eventually(lambda: self.api.get(route).status_code == 404, 120, lambda: self.get(route)["status"])

    def until_phase(self, route, phase, seconds=BUILD_SECONDS):
        def reached():
            obj = self.get(route)
            assert phase == "Failed" or obj["status"]["phase"] != "Failed", obj["status"]["conditions"]
            return obj["status"]["phase"] == phase and obj

        return eventually(reached, seconds, lambda: self.get(route)["status"])

    def until_condition(self, route, type, status, seconds=120):
        """Returns the condition as it was when it had that status."""

        def current():
            return next((entry for entry in self.get(route)["status"]["conditions"] if entry["type"] == type), {})

        def reached():
            condition = current()
            return condition if condition.get("status") == status else None

        return eventually(reached, seconds, lambda: self.get(route)["status"]["conditions"])

    def add_cluster(self, name, pools, template="this-machine", **spec):
        self.create("clusters/", name, **{"rkeConfig": {}, **spec})
        for pool, settings in pools.items():
            self.create(f"clusters/{name}/nodepools/", pool, nodeTemplateName=template, **settings)

    def build_cluster(self, name, pools, template="this-machine", **spec):
        """Adds a cluster, and waits until every node of its pools is Ready."""
        self.add_cluster(name, pools, template, **spec)
        sizes = {pool: settings.get("quantity", 1) for pool, settings in pools.items()}
        return self.until_nodes_ready(name, *(f"{pool}-{n}" for pool in sizes for n in range(1, sizes[pool] + 1)))

    def nodes(self, cluster):
        return {node["metadata"]["name"]: node for node in self.get(f"clusters/{cluster}/nodes/")["items"]}

    def node_phases(self, cluster):
        return {name: node["status"]["phase"] for name, node in self.nodes(cluster).items()}

    def until_nodes_ready(self, cluster, *names):
        def are_ready():
            assert self.output.count("Reconciling Cluster") < 3, "The engine keeps raising unexpected errors."
            return self.node_phases(cluster) == dict.fromkeys(names, "Ready")

        def state():
            pools = [pool["status"]["conditions"] for pool in self.get(f"clusters/{cluster}/nodepools/")["items"]]
            return f"{self.log_text(cluster)}\n{self.node_phases(cluster)}\n{pools}"

        eventually(are_ready, BUILD_SECONDS, state)
        has_worker = any("worker" in node["status"]["rkeNode"]["role"] for node in self.nodes(cluster).values())
        return self.until_phase(f"clusters/{cluster}/", "Ready" if has_worker else "Degraded")

    def log_text(self, cluster):
        return "\n".join(f"{line['node']}: {line['text']}" for line in self.get(f"clusters/{cluster}/log/")["items"])

    def kubectl(self, cluster, api=None):
        return self.kubectl_from((api or self.api).post(f"clusters/{cluster}/kubeconfig/"))

    def kubectl_from(self, answer):
        assert answer.is_success, answer.text
        return Kubectl(Path(tempfile.mkdtemp(dir=self.folder)) / "kubeconfig", answer.json()["kubeconfig"])

    def proxied(self, api, name="", **spec):
        """Returns a kubectl that goes through the console's proxy."""
        answer = api.post("kubectltokens/", json={"metadata": {"name": name}, "spec": spec})
        assert answer.status_code == 201, answer.text
        return Kubectl(self.folder / answer.json()["metadata"]["name"], answer.json()["status"]["kubeconfig"])

    def host(self, cluster, node):
        return LocalHost(self.home / "hosts" / self.nodes(cluster)[node]["metadata"]["uid"].replace("-", "")[:12])

    def host_folders(self):
        return sorted((self.home / "hosts").iterdir())

    def hostctl(self, action, **arguments):
        return asyncio.run(privilege.hostctl(replace(Environment.read(), home=self.home), action, **arguments))

    def _may_use_template(self):
        """It suits only a first start of this checkout, by this user, with a private PostgreSQL in the usual home."""
        return (
            self.database_template
            and not self.home.exists()
            and self._command() == CHECKOUT
            and self.environment["MOORAGE_HOME"] == str(self.home)
            and "DATABASE_URL" not in self.environment
        )

    def _command(self, *arguments):
        return [*self.launcher, *self.entry, *arguments]


class LocalHost:
    """Runs commands inside a local host directly, without the console or SSH."""

    def __init__(self, folder):
        self.folder = folder

    @property
    def init_pid(self):
        record = json.loads(subprocess.check_output([*privilege.as_root(), "cat", self.folder / "host.json"]))
        [init] = psutil.Process(int(record["process"].partition(":")[0])).children()
        return init.pid

    def attempt(self, script, stdin=None):
        enter = ["nsenter", "--all", f"--target={self.init_pid}", "env", "-i", f"PATH={privilege.PATH}"]
        command = [*privilege.as_root(), *enter, "sh", "-ec", script]
        return subprocess.run(command, stdin=stdin, capture_output=True, text=True, errors="replace")

    def feed(self, script, path):
        """Runs a script with a file of this machine as its input."""
        with path.open("rb") as file:
            return self.run(script, file)

    def copy(self, *paths, relative_to="/", into="/"):
        with tempfile.NamedTemporaryFile() as archive:
            subprocess.run(["tar", "-cf", archive.name, "-C", relative_to, *paths], check=True, capture_output=True)
            self.feed(f"mkdir -p {into}; tar -xC {into}", Path(archive.name))

    def run(self, script, stdin=None):
        result = self.attempt(script, stdin)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def write(self, path, text):
        self.run(f"mkdir -p {shlex.quote(str(Path(path).parent))}; printf %s {shlex.quote(text)} > {shlex.quote(path)}")

    def lose_power(self):
        subprocess.run([*privilege.as_root(), "sh", "-c", f"kill -KILL {self.init_pid}"], check=True)
