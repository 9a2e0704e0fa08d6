import json
import shlex

from ..layout import Host, Layout
from ..releases import CNI_FOLDER
from .base import CONFIG, UNITS, Component, quote

SOCKET = "/run/containerd/containerd.sock"
CNI_CONFIG_FOLDER = "/etc/cni/net.d"
CTR = "ctr --namespace k8s.io"

# Version 2 of the format, which containerd 2 also reads.
SETTINGS = """version = 2

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = {pause}
restrict_oom_score_adj = {restrict_oom}

[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = {cni_binaries}
conf_dir = {cni_settings}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
SystemdCgroup = {systemd_cgroup}
"""


def containerd(layout: Layout, host: Host) -> Component:
    """The host's own containerd, pointed at a file of ours so that its own is left as it was."""
    pause, path = full_name(layout.pause_image or host.facts.pause_image), f"{CONFIG}/containerd.toml"
    values = {
        "pause": pause,
        "restrict_oom": not host.facts.can_lower_oom_score,
        "cni_binaries": CNI_FOLDER,
        "cni_settings": CNI_CONFIG_FOLDER,
        "systemd_cgroup": host.facts.cgroup_v2,
    }
    files = {
        path: SETTINGS.format(**{name: json.dumps(value) for name, value in values.items()}),
        f"{UNITS}/containerd.service.d/moorage.conf": (
            f"[Service]\nExecStart=\nExecStart={quote(host.facts.containerd)} --config {path}\n"
        ),
    }
    # Without this, a node that has no pause image would look ready and then start no pod.
    check = f"""
    pause={shlex.quote(pause)}
    {CTR} images list --quiet | grep -qxF "$pause" && exit
    cause=$(timeout 100 {CTR} images pull "$pause" 2>&1 >/dev/null) || {{
        echo "The pause image $pause is not on the host, and cannot be pulled." >&2
        echo "$cause" | tail -n 1 >&2
        exit 1
    }}
    """
    return Component("containerd", files, check=check)


def full_name(image: str) -> str:
    """As the kubelet would complete it; `ctr` takes nothing shorter."""
    first, slash, _ = image.partition("/")
    if not slash:
        image = f"docker.io/library/{image}"
    elif first != "localhost" and "." not in first and ":" not in first:
        image = f"docker.io/{image}"
    return image if ":" in image.rpartition("/")[2] else f"{image}:latest"
