"""containerd's config file and systemd drop-in, and the `ctr` commands that match them."""

import shlex
from typing import Any
from urllib.parse import urlsplit

import tomli_w

from nodes.binaries.releases import CNI_FOLDER
from nodes.engine.topology.layout import Host, Layout
from nodes.values.host_paths import CONFIG
from nodes.values.runtime import registries
from nodes.values.runtime.options import CRI, CRI_IMAGES, CRI_RUNTIME, RUNC_TYPE, get, is_about_registries, put
from nodes.values.runtime.settings import SNAPSHOTTER, SOCKET, Runtime

from .base import UNITS, Component, environment_file, quote

UNIT = "containerd"
SETTINGS_PATH = f"{CONFIG}/containerd.toml"
ENVIRONMENT_PATH = f"{CONFIG}/containerd.env"
REGISTRIES = f"{CONFIG}/registries"
#: Where other network plug-ins put their CNI config.
COMMON_CNI_SETTINGS = "/etc/cni/net.d"
REGISTRIES_KEY = (*CRI, "registry", "config_path")


def containerd(layout: Layout, host: Host) -> Component:
    """Point the host's own containerd at Moorage's config file, which leaves the host's file untouched."""
    runtime, pause = host.runtime, full_name(layout.pause_image or host.facts.pause_image)
    settings = _settings(layout, host, pause)
    drop_in = f"[Service]\nExecStart=\nExecStart={quote(host.facts.containerd)} --config {SETTINGS_PATH}\n"
    if runtime.environment:
        drop_in += f"EnvironmentFile={ENVIRONMENT_PATH}\n"
    files = {SETTINGS_PATH: tomli_w.dumps(settings), f"{UNITS}/containerd.service.d/moorage.conf": drop_in}
    if runtime.environment:
        files[ENVIRONMENT_PATH] = environment_file(runtime.environment)
    if route := _route(host):
        files[f"{REGISTRIES}/{route.name}/{registries.AUTHORITIES_FILE}"] = route.authorities
    for registry, text in registries.hosts_files(runtime.mirrors, runtime.insecure, route).items():
        files[f"{REGISTRIES}/{registry}/hosts.toml"] = text
    if pause.partition("/")[0] in layout.access.logins:  # no check: ctr would show the password to other users
        return Component(UNIT, files)
    return Component(UNIT, files, check=_pause_check(runtime, pause, get(settings, REGISTRIES_KEY)))


def ctr(runtime: Runtime) -> str:
    address = "" if runtime.socket == SOCKET else f" --address {shlex.quote(runtime.socket)}"
    return f"ctr --namespace k8s.io{address}"


def ctr_images_command(runtime: Runtime, verb: str) -> str:
    """Return `ctr images pull` or `import`. containerd 2 needs --local for another snapshotter; 1.6 lacks the flag."""
    command = f"{ctr(runtime)} images {verb}"
    if runtime.snapshotter == SNAPSHOTTER and not (verb == "pull" and runtime.environment):
        return command
    local = f"$(ctr images {verb} --help | grep -ow -m 1 -e --local || true)"
    return f"{command} {local} --snapshotter {shlex.quote(runtime.snapshotter)}"


def full_name(image: str) -> str:
    """Complete an image name as the kubelet would. `ctr` accepts only full names."""
    first, slash, _ = image.partition("/")
    if not slash:
        image = f"docker.io/library/{image}"
    elif first != "localhost" and "." not in first and ":" not in first:
        image = f"docker.io/{image}"
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"


def _route(host: Host) -> registries.Route | None:
    """Return the route to Moorage's registry, unless the template configures registries through `engineOpt`."""
    return None if any(map(is_about_registries, host.runtime.options)) else host.registry


def _settings(layout: Layout, host: Host, pause: str) -> dict[str, Any]:
    runtime = host.runtime
    values: dict[tuple[str, ...], Any] = {
        ("version",): 2,  # which containerd 2 also reads
        (*CRI, "sandbox_image"): pause,
        (*CRI, "restrict_oom_score_adj"): not host.facts.can_lower_oom_score,
        (*CRI, "cni", "bin_dir"): CNI_FOLDER,
        (*CRI, "cni", "conf_dir"): host.facts.cni_folder if layout.has_own_network else COMMON_CNI_SETTINGS,
        (*CRI, "containerd", "runtimes", "runc", "runtime_type"): RUNC_TYPE,
    }
    if runtime.socket != SOCKET:
        values["grpc", "address"] = runtime.socket
    if runtime.snapshotter != SNAPSHOTTER:
        values[*CRI, "containerd", "snapshotter"] = runtime.snapshotter
        # From 2.1 on, pulls otherwise go through a service that unpacks only for overlayfs.
        values[*CRI_IMAGES, "use_local_image_pull"] = True
    if runtime.mirrors or runtime.insecure or _route(host):
        values[REGISTRIES_KEY] = REGISTRIES
    # containerd looks up a login by the host that it connects to, and not by the one in the image's name.
    real_urls = {registries.DOCKER_HUB: registries.DOCKER_HUB_URL}
    if route := _route(host):
        real_urls[route.name] = route.url
    for name, (user, password) in sorted(layout.access.logins.items()):
        netloc = urlsplit(real_urls.get(name, f"//{name}")).netloc
        values[*CRI, "registry", "configs", netloc, "auth"] = {"username": user, "password": password}
    document: dict[str, Any] = {}
    for key, value in {**values, **runtime.options}.items():
        put(document, key, value)
    # A runtime that the user adds, such as NVIDIA's, must use the kubelet's cgroup driver too.
    for plugin in (CRI, CRI_RUNTIME):
        for handler in (get(document, (*plugin, "containerd", "runtimes")) or {}).values():
            if handler.get("runtime_type") == RUNC_TYPE:
                put(handler, ("options", "SystemdCgroup"), host.facts.cgroup_v2)
    return document


def _pause_check(runtime: Runtime, pause: str, hosts_folder: object) -> str:
    """Without this, a node that has no pause image would look ready and then start no pod."""
    # ctr pulls by itself, so it needs containerd's proxy and registry hosts.
    proxies = f'path=$PATH; set -a; . {ENVIRONMENT_PATH}; PATH="$path"; ' if runtime.environment else ""
    hosts = f" --hosts-dir {shlex.quote(str(hosts_folder))}" if hosts_folder else ""
    return f"""
    pause={shlex.quote(pause)}
    {ctr(runtime)} images list --quiet | grep -qxF "$pause" && exit
    cause=$({proxies}timeout 100 {ctr_images_command(runtime, "pull")}{hosts} "$pause" 2>&1 >/dev/null) || {{
        echo "The pause image $pause is not on the host, and cannot be pulled." >&2
        echo "$cause" | tail -n 1 >&2
        exit 1
    }}
    """
