"""What differs between the tools that build clusters, and the scripts that their readers share."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, ClassVar

from nodes.engine.components.base import UNITS
from nodes.host_paths import Authority
from nodes.takeover.inspection.found import Found, FoundHost
from nodes.takeover.inspection.survey import Process
from nodes.takeover.record import Handover
from nodes.values.configurations import HARDENED
from nodes.values.releases.origin import Origin

#: Takes Moorage's services off a host, and leaves its pods and its data. It ends by putting the replaced files back.
REMOVE_SERVICES = Path(__file__).with_name("remove_services.sh").read_text()
REMOVE_REST = "rm -rf /run/moorage /var/log/moorage /opt/moorage /etc/moorage\n"


@dataclass
class Draft:
    """The settings that the cluster will have, as far as they are known."""

    config: dict[str, Any]
    origin: Origin
    #: Hardening changes what workloads get, so it comes later, by a plan of its own.
    revision: int = HARDENED - 1
    logins: dict[str, tuple[str, str]] = field(default_factory=dict, repr=False)


class Reader:
    """One tool that builds clusters. To add one, subclass this and list it in `READERS`.

    The inspection reads flags, files and keys from the running programs, whatever started them. A reader adds only
    what these cannot tell: where other keys are, what else the tool has set up, and how its services are stopped and
    started. It makes no network call, and reports what it keeps and what blocks in `found.report`.
    """

    name: ClassVar[str]
    #: The authorities whose keys the hosts may lack. They are replaced when the takeover is finished.
    may_lack: ClassVar[tuple[Authority, ...]] = ()
    moves_from_docker: ClassVar[bool] = False

    def __init__(self, found: Found) -> None:
        self.found, self.report = found, found.report

    def recognises(self) -> bool:
        """`found` has at least one API server and one member of etcd."""
        raise NotImplementedError

    def check(self) -> None:
        """Report what blocks the takeover, before any release is chosen."""

    def source(self) -> str:
        """Return the name of the release source to use if the user names none."""
        return ""

    def private_keys(self) -> Iterable[str]:
        return ()

    def complete(self, draft: Draft, offered: Origin) -> None:
        """Add the settings and the components that the cluster has beside its programs."""

    def handover(self, host: FoundHost) -> Handover:
        raise NotImplementedError


def replace_unit(process: Process, handover: Handover) -> str:
    """Return a script that stops a unit for good, and add its undoing to the handover."""
    unit, folder = shlex.quote(process.unit), f"{UNITS}/{process.unit}.service.d"
    # Moorage's unit may have the same name, and these drop-ins would then replace its command.
    masks = [f"{folder}/{PurePosixPath(path).name}" for path in process.drop_ins]
    handover.replaced += [f"{UNITS}/{process.unit}.service", *masks]
    unmask = (f"[ ! -L {path} ] || rm {path}\n" for path in map(shlex.quote, masks))
    handover.give_back = f"{''.join(unmask)}{handover.give_back}systemctl enable --quiet {unit}\n"
    handover.give_back += f"systemctl start --no-block {unit}\n"
    mask = (f"mkdir -p {shlex.quote(folder)}\nln -sfn /dev/null {shlex.quote(path)}\n" for path in masks)
    return f"systemctl disable --quiet --now {unit}\n{''.join(mask)}"
