"""containerd's config file and systemd drop-in, and the `ctr` commands that match them."""

import shlex
from typing import Any
from urllib.parse import urlsplit

import tomli_w

from nodes.binaries.releases import CNI_FOLDER, Binary
from nodes.binaries.upstream import CONTAINERD_PROGRAMS, Image
from nodes.engine.topology.layout import Host, Layout
from nodes.host_paths import BIN, CONFIG, SYSTEM_PATH
from nodes.values.runtime import registries
from nodes.values.runtime.options import CRI, CRI_IMAGES, CRI_RUNTIME, RUNC_TYPE, get, is_about_registries, put
from nodes.values.runtime.settings import SNAPSHOTTER, SOCKET, Runtime

from .base import RESTARTS, UNITS, Component, environment_file, quote, unit_file

UNIT = "containerd"
SETTINGS_PATH = f"{CONFIG}/containerd.toml"
ENVIRONMENT_PATH = f"{CONFIG}/containerd.env"
REGISTRIES = f"{CONFIG}/registries"
#: Where other network plug-ins put their CNI config.
COMMON_CNI_SETTINGS = "/etc/cni/net.d"
REGISTRIES_KEY = (*CRI, "registry", "config_path")
#: For a host that has no unit of its own. Pods outlive a restart, since only the main process is killed.
UNIT_SETTINGS = (
    "ExecStartPre=-modprobe overlay",
    *("Type=notify", "Delegate=yes", "KillMode=process", *RESTARTS),
    *("LimitNPROC=infinity", "LimitCORE=infinity", "TasksMax=infinity", "OOMScoreAdjust=-999"),
)


def containerd(layout: Layout, host: Host) -> Component:
    """A drop-in points the unit at Moorage's program and config file, which leaves the host's own files untouched."""
    runtime, pause, binaries = host.runtime, pause_image(layout, host), _binaries(layout, host)
    settings = _settings(layout, host, pause)
    drop_in = f"[Service]\nExecStart=\nExecStart={quote(program(layout, host))} --config {SETTINGS_PATH}\n"
    if binaries:
        drop_in += f"Environment=PATH={BIN}:{SYSTEM_PATH}\n"
    if runtime.environment:
        drop_in += f"EnvironmentFile={ENVIRONMENT_PATH}\n"
    files = {SETTINGS_PATH: tomli_w.dumps(settings), f"{UNITS}/containerd.service.d/moorage.conf": drop_in}
    if not host.facts.containerd:
        files |= unit_file(UNIT, UNIT, ["After=network.target dbus.service"], *UNIT_SETTINGS)
    if runtime.environment:
        files[ENVIRONMENT_PATH] = environment_file(runtime.environment)
    if route := _route(host):
        files[f"{REGISTRIES}/{route.name}/{registries.AUTHORITIES_FILE}"] = route.authorities
    for registry, text in registries.hosts_files(runtime.mirrors, runtime.insecure, route).items():
        files[f"{REGISTRIES}/{registry}/hosts.toml"] = text
    origin = layout.release.origin
    brings_pause = origin.pause and not layout.pause_image
    return Component(
        UNIT,
        files,
        binaries=binaries,
        check="" if pause_needs_login(layout, host) else _pause_check(runtime, pause, get(settings, REGISTRIES_KEY)),
        preparation=_link(binaries),
        images=(Image(pause, host.facts.architecture, origin.source),) if brings_pause else (),
    )


def program(layout: Layout, host: Host) -> str:
    return layout.binary(UNIT, host).target if layout.brings_containerd(host.runtime) else host.facts.containerd


def pause_image(layout: Layout, host: Host) -> str:
    of_release = layout.release.image_name("pause") if layout.release.origin.pause else ""
    return full_name(layout.pause_image or of_release or host.facts.pause_image)


def pause_needs_login(layout: Layout, host: Host) -> bool:
    """If so, the host does not try to pull it: ctr would show the password to the host's other users."""
    return pause_image(layout, host).partition("/")[0] in layout.access.logins


def has_image(runtime: Runtime, quoted_name: str) -> str:
    """Return a command that succeeds if containerd has the image."""
    return f"{ctr(runtime)} images list --quiet | grep -qxF {quoted_name}"


def _binaries(layout: Layout, host: Host) -> tuple[Binary, ...]:
    names = (*CONTAINERD_PROGRAMS, "runc") if layout.brings_containerd(host.runtime) else ()
    return tuple(layout.binary(name, host) for name in names)


def _link(binaries: tuple[Binary, ...]) -> str:
    """Running shims find runc through these links, so each is replaced atomically."""
    links = (f"ln -sfn {binary.target} {BIN}/.new && mv -T {BIN}/.new {BIN}/{binary.member}\n" for binary in binaries)
    return f"mkdir -p {BIN}\n{''.join(links)}" if binaries else f"rm -rf {BIN}\n"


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
    options = host.runtime.options
    is_configured = any(is_about_registries(key) and options[key] != REGISTRIES for key in options)
    return None if is_configured else host.registry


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
                put(handler, ("options", "SystemdCgroup"), host.facts.cgroup_driver == "systemd")
    return document


def _pause_check(runtime: Runtime, pause: str, hosts_folder: object) -> str:
    """Without this, a node that has no pause image would look ready and then start no pod."""
    # ctr pulls by itself, so it needs containerd's proxy and registry hosts.
    proxies = f'path=$PATH; set -a; . {ENVIRONMENT_PATH}; PATH="$path"; ' if runtime.environment else ""
    hosts = f" --hosts-dir {shlex.quote(str(hosts_folder))}" if hosts_folder else ""
    return f"""
    pause={shlex.quote(pause)}
    {has_image(runtime, '"$pause"')} && exit
    cause=$({proxies}timeout 100 {ctr_images_command(runtime, "pull")}{hosts} "$pause" 2>&1 >/dev/null) || {{
        echo "The pause image $pause is not on the host, and cannot be pulled." >&2
        echo "$cause" | tail -n 1 >&2
        exit 1
    }}
    """
