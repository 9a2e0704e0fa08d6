"""A pod in a project's namespace runs an image that a member pushed."""

import base64

import httpx2 as httpx
import pytest

from tests.support import oci
from tests.support.console import CONTROL, require_local_hosts
from tests.support.waiting import eventually, free_port

pytestmark = [pytest.mark.lab, pytest.mark.hosts, pytest.mark.long]


def test_a_pod_runs_a_pushed_image(console):
    require_local_hosts()
    oci.require_registry()
    # Built before there was a registry, as an older release's clusters were.
    console.environment |= {"MOORAGE_TLS_PORT": str(free_port()), "MOORAGE_REGISTRY_URL": "none"}
    console.start().add_cluster("c", {"all": {**CONTROL, "worker": True}})
    console.until_nodes_ready("c", "all-1")
    console.create("users/", "mel")
    console.create("projects/", "shop", members=["mel"], clusters={"c": {}})
    console.create("projects/shop/imagenamespaces/", "web")
    console.stop()
    del console.environment["MOORAGE_REGISTRY_URL"]
    console.start().create("projects/shop/namespaces/", "prod", clusterName="c", namespace="prod")

    path = console.until_phase("projects/shop/imagenamespaces/web/", "Available")["status"]["path"]
    authority, token = httpx.get(f"{console.url}/ca.crt", trust_env=False).text, console.run("token", "mel").stdout
    member = oci.Workstation(console.folder, authority, path.partition("/")[0], token.strip())
    host = console.host("c", "all-1")
    (member.folder / "web.tar").write_bytes(base64.b64decode(host.run("base64 /usr/share/local-host/web.tar")))
    oci.output(member.crane("push", "web.tar", f"{path}/app:base"))
    # Unlike the host's own copy, so that there is something to download.
    oci.output(member.crane("mutate", f"{path}/app:base", "--env", "FROM=the registry", "--tag", f"{path}/app:1"))

    console.until_phase("projects/shop/namespaces/prod/", "Available")
    eventually(lambda: "Updated containerd" in console.log_text("c"), 120, lambda: console.log_text("c"))
    kubectl = console.kubectl("c")
    kubectl("-n", "prod", "run", "app", f"--image={path}/app:1")
    kubectl("-n", "prod", "wait", "pod/app", "--for=condition=Ready", "--timeout=120s")
    assert "FROM=the registry" in kubectl("-n", "prod", "exec", "app", "--", "sh", "-c", "echo FROM=$FROM")

    kubectl("run", "outsider", f"--image={path}/app:1", "--image-pull-policy=Always")
    eventually(lambda: "401 Unauthorized" in kubectl("get", "events"), 120, lambda: kubectl("get", "events"))
    assert "Traceback" not in console.output
