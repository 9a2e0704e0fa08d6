"""The scripts that unpack a snapshot beside a member's data, and then swap the two. Each can run twice."""

import shlex
from collections.abc import Sequence

from nodes.engine.components.etcd import DATA

#: More than a busy cluster reaches in years, so no client has seen a revision as high.
BUMP = ("--bump-revision=10000000000", "--mark-compacted")


def restore_options(program: str) -> Sequence[str]:
    return BUMP if program == "etcdutl" else ()


class Staging:
    """One restore's own folder. A mark in the unpacked data says that it is whole, and whose it is."""

    def __init__(self, restore_id: str, data: str = DATA) -> None:
        self.data, self.folder, self.live = data, f"{data}/restored-{restore_id}", f"{data}/member"
        self.mark, self.aside = f"restore-{restore_id}", f"{data}/before-restore-{restore_id[:8]}"

    def unpack(self, program: str, options: Sequence[str]) -> str:
        """It reads the database from its input."""
        command = [program, "snapshot", "restore", f"{self.folder}.db", f"--data-dir={self.folder}", *options]
        return f"""
        umask 077; mkdir -p {self.data}; rm -rf {self.folder}
        trap 'rm -f {self.folder}.db; [ -e {self.folder}/member/{self.mark} ] || rm -rf {self.folder}' EXIT
        cat > {self.folder}.db
        {shlex.join(command)}
        touch {self.folder}/member/{self.mark}
        """

    @property
    def find(self) -> str:
        """Prints nothing if the data is neither staged nor swapped in."""
        return f"ls {self.folder}/member/{self.mark} {self.live}/{self.mark} 2>/dev/null || true"

    @property
    def put_aside(self) -> str:
        return f"[ ! -d {self.live} ] || mv -T --backup=numbered {self.live} {self.aside}"

    @property
    def swap(self) -> str:
        """Once it is done no earlier restore can go on, so what those staged goes too."""
        return f"""
        if [ ! -e {self.live}/{self.mark} ]; then
            ls {self.folder}/member/{self.mark} >/dev/null
            {self.put_aside}
            mv -T {self.folder}/member {self.live}
        fi
        rm -rf {self.data}/restored {self.data}/restored-*
        """
