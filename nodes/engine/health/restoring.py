"""Puts files, programs and units back on one host."""

import shlex
from collections.abc import Iterable, Sequence

from django.utils import timezone

from console.core.models import Event
from console.core.reconcile.run import Run
from nodes.engine.components import etcd, runtime
from nodes.engine.components.base import Component
from nodes.engine.install.installer import Installer, issue_certificates, pack
from nodes.engine.topology.keys import ClusterKeys
from nodes.host_paths import PKI, authority_path
from nodes.models import HostHealth, Node
from nodes.values.health import history
from nodes.values.health.drift import Drift

#: Holds the last foreign version of each file that was put back, below its own path.
REPLACED = "/opt/moorage/replaced"
# Renamed into place, so that a full disk never leaves half a file.
WRITE = f"""
umask 022; install -d -m 700 {REPLACED}
new=$(mktemp -d /run/moorage-repair.XXXXXX)
trap 'rm -rf $new' EXIT
tar -x -m -C $new
cd $new
find . -type f | cut -c 2- | while read -r path; do
    [ ! -f "$path" ] || cp -p --parents "$path" {REPLACED}
    mkdir -p "${{path%/*}}"
    cp -p ".$path" "$path.moorage-new" || {{ rm -f "$path.moorage-new"; exit 1; }}
    mv -fT "$path.moorage-new" "$path"
done
"""
# A running etcd reads its key again for each connection.
HAND_OVER = f"""
[ ! -d {etcd.DATA} ] || chown --reference={etcd.DATA} {PKI}/etcd.crt {PKI}/etcd.key {authority_path("etcd")}
chmod o+x {PKI} {PKI}/..
"""


async def put_back(
    installer: Installer, components: Sequence[Component], keys: ClusterKeys, drifts: Sequence[Drift]
) -> None:
    """Repair all but images. It waits for no unit, since an etcd starts only together with its peers."""
    subjects = {drift.subject for drift in drifts}
    affected = [component for component in components if subjects & _subjects(component)]
    binaries = [binary for component in affected for binary in component.binaries if binary.target in subjects]
    if binaries:
        await installer.shell.run(f"rm -f {shlex.join(binary.target for binary in binaries)}")
        await installer.copy(binaries)
    files = {path: text for component in affected for path, text in component.files.items() if path in subjects}
    files |= {path: text for path, text in issue_certificates(affected, keys).items() if path[:-4] in subjects}
    script = WRITE if files else ""
    if files and any(component.unit == "etcd" for component in components):
        script += HAND_OVER
    if any(drift.kind == "binary" for drift in drifts):
        script += "".join(component.preparation for component in components if component.unit == runtime.UNIT)
    restart = list(dict.fromkeys(unit for drift in drifts for unit in drift.restart))
    if enable := list(dict.fromkeys([*restart, *(component.unit for component in affected)])):
        script += f"systemctl enable --quiet --no-reload {shlex.join(enable)}\nsystemctl daemon-reload\n"
    if restart:
        units = shlex.join(restart)
        script += f"systemctl reset-failed {units} 2>/dev/null || true\nsystemctl restart --no-block {units}\n"
    await installer.shell.run(script, [pack(files)] if files else ())


def record(node: Node, health: HostHealth, run: Run, drifts: Iterable[Drift], *, is_asked: bool = False) -> None:
    """Log each repair once. A unit that was only stopped by a file that is in the list has no entry of its own."""
    drifts = list(drifts)
    explained = {unit for drift in drifts if drift.kind != "unit" for unit in drift.restart}
    entries = [
        history.Entry(
            at=timezone.now(), by="request" if is_asked else "console", subject=drift.subject, message=_describe(drift)
        )
        for drift in drifts
        if drift.subject not in explained
    ]
    health.add_repairs(entries)
    for entry in entries:
        run.log(entry.message, source=node.name)
    if entries:
        more = f", and made {len(entries) - 1} more repairs" if len(entries) > 1 else ""
        Event.record(node, "DriftRepaired", entries[0].message + more, warning=True)


def _describe(drift: Drift) -> str:
    if drift.kind == "unit":
        return f"{drift}. {'Started' if drift.restart else 'Enabled'} it again"
    done = "Issued a new one" if drift.kind == "certificate" else "Put it back"
    return f"{drift}. {done}" + (f", and restarted {' and '.join(drift.restart)}" if drift.restart else "")


def _subjects(component: Component) -> set[str]:
    return {component.unit, *component.files, *component.certificates, *(item.target for item in component.binaries)}
