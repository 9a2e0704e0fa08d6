"""Reads how a host runs Kubernetes: from the running programs, whatever started them."""

import base64
import re
import shlex
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any

from ruamel.yaml import YAML, YAMLError

from console.core.formats import yaml
from console.core.values.problems import Invalid
from nodes.ssh.shell import Shell
from nodes.values.releases.versions import first_version_in

SCRIPT = Path(__file__).with_name("survey.sh")
ETCD, API, CONTROLLER, SCHEDULER = MEMBER_UNITS = (
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
)
KUBELET, PROXY, DOCKER = "kubelet", "kube-proxy", "dockerd"
MAX_OUTPUT_BYTES = 16 << 20
MAX_FILE_BYTES = 200_000
MAX_PATHS = 200
#: How many times one file may lead to another.
MAX_DEPTH = 3
#: These name a file that the program writes.
OUTPUT_FLAGS = ("audit-log-path", "log-file", "log-outputs")
#: What may be the path of another file, in a file of settings.
REFERENCE = re.compile(
    r"""(?:^|(?<=[\s"'\[,]))(/[-\w./]+|[-\w./]+\.(?:ya?ml|json|conf|crt|pem|key))(?=$|[\s"',\]])""", re.M
)
READ = f"""
while IFS= read -r path; do
    [ -f "$root$path" ] || continue
    printf '%s %s\\n' "$(head -c {MAX_FILE_BYTES} "$root$path" | base64 -w 0)" "$path"
done
"""


@dataclass
class Process:
    name: str
    pid: int
    words: list[str]
    environment: dict[str, str]
    version: str
    #: The systemd unit that runs it, unless a container does, and the drop-ins that give that its command.
    unit: str = ""
    drop_ins: list[str] = field(default_factory=list)
    #: The files that its flags name, and those that these name, as it sees them.
    files: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def pairs(self) -> Iterator[tuple[str, str]]:
        """Each flag with its value, in order."""
        words = [*self.words[1:], "-"]
        for word, following in pairwise(words):
            if word.startswith("-"):
                name, has_value, value = word.lstrip("-").partition("=")
                if not has_value:
                    value = "true" if following.startswith("-") else following
                yield name.replace("_", "-"), value

    @property
    def flags(self) -> dict[str, str]:
        """As the program reads them: etcd takes each from its environment too."""
        variables = self.environment.items() if self.name == ETCD else ()
        prefixed = {name[5:].lower().replace("_", "-"): text for name, text in variables if name.startswith("ETCD_")}
        return {name: text for name, text in prefixed.items() if name != "unsupported-arch"} | dict(self.pairs)

    def file(self, flag: str) -> str:
        return self.files.get(self.flags.get(flag, ""), "")


@dataclass
class Survey:
    facts: dict[str, str]
    processes: list[Process]
    #: The manifests of its static pods, by path.
    manifests: dict[str, str] = field(default_factory=dict, repr=False)
    #: Whether its etcd has its data in Moorage's folder.
    has_usual_data_folder: bool = True
    skew: float = 0

    def __getitem__(self, key: str) -> str:
        return self.facts.get(key, "").strip()

    def process(self, name: str) -> Process | None:
        return next((process for process in self.processes if process.name == name), None)

    def has(self, path: str) -> bool:
        return path in self["present"].split()


async def read(shell: Shell) -> Survey:
    lines = (line.partition(" ") for line in (await shell.read(SCRIPT.read_text(), MAX_OUTPUT_BYTES)).splitlines())
    facts = {name: _decoded(value) for name, _, value in lines}
    pids = [name.partition(".")[0] for name in facts if re.fullmatch(r"[0-9]+\.name", name)]
    survey = Survey(facts, [_process(int(pid), facts) for pid in pids])
    for process in survey.processes:
        if process.name != DOCKER:
            await _read_files(shell, process)
    if etcd := survey.process(ETCD):
        data = shlex.quote(f"/proc/{etcd.pid}/root{etcd.flags.get('data-dir', '')}")
        survey.has_usual_data_folder = bool(await shell.run(f"[ ! {data} -ef /var/lib/etcd ] || echo yes"))
    if (kubelet := survey.process(KUBELET)) and (folder := static_pod_folder(kubelet)):
        paths = await shell.run(f"find {shlex.quote(folder)} -maxdepth 1 -type f ! -name '.*' 2>/dev/null || true")
        survey.manifests = await _files(shell, "", sorted(paths.splitlines()))
    started = time.time()
    clock = float((await shell.run("date +%s")).strip() or 0)
    survey.skew = clock - min(max(clock, started), time.time())
    return survey


def static_pod_folder(kubelet: Process) -> str:
    return kubelet.flags.get("pod-manifest-path") or str(document(kubelet.file("config")).get("staticPodPath") or "")


def document(text: str) -> dict[str, Any]:
    """Return a file of settings with its numbers as numbers, or nothing if it cannot be read."""
    try:
        yaml.load_all(text, "")  # it refuses what would expand without bounds
        loaded = YAML(typ="safe").load(text)
    except (Invalid, YAMLError):
        return {}
    return loaded if isinstance(loaded, dict) else {}


def environment_of(text: str) -> dict[str, str]:
    return dict(entry.split("=", 1) for entry in text.split("\0") if "=" in entry)


def references(path: str, text: str) -> dict[str, str]:
    """Return the path that each word of a file would name, if it is one."""
    words = REFERENCE.findall(text) if "-----BEGIN" not in text[:100] else ()
    return {word: str(PurePosixPath(path).parent / word) for word in words}


def _process(pid: int, facts: dict[str, str]) -> Process:
    def fact(name: str) -> str:
        return facts.get(f"{pid}.{name}", "")

    name = fact("name").strip()
    return Process(
        name=CONTROLLER if CONTROLLER.startswith(name) else name,  # the kernel keeps 15 characters
        pid=pid,
        words=fact("words").removesuffix("\0").split("\0"),
        environment=environment_of(fact("environment")),
        version=first_version_in(fact("version")),
        unit=fact("unit").strip().removesuffix(".service"),
        drop_ins=fact("drop_ins").split(),
    )


async def _read_files(shell: Shell, process: Process) -> None:
    named = [value for name, value in (*process.flags.items(), *process.pairs) if name not in OUTPUT_FLAGS]
    wanted = {path for path in named if path.startswith("/")}
    # An authority's key is usually beside its certificate.
    wanted |= {f"{path.removesuffix('.crt')}.key" for path in wanted if path.endswith("ca.crt")}
    tried: set[str] = set()
    for _ in range(MAX_DEPTH):
        found = await _files(shell, f"/proc/{process.pid}/root", sorted(wanted - tried))
        process.files |= found
        tried |= wanted
        wanted = {other for path, text in found.items() for other in references(path, text).values()}


async def _files(shell: Shell, root: str, paths: Iterable[str]) -> dict[str, str]:
    listing = "".join(f"{path}\n" for path in list(paths)[:MAX_PATHS] if path.isprintable())
    if not listing:
        return {}
    output = await shell.read(f"root={root}\nprintf %s {shlex.quote(listing)} | {READ.strip()}", MAX_OUTPUT_BYTES)
    return {path: _decoded(text) for text, _, path in (line.partition(" ") for line in output.splitlines())}


def _decoded(text: str) -> str:
    try:
        return base64.b64decode(text).decode(errors="replace")
    except ValueError:
        return ""
