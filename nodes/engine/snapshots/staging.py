"""The scripts that unpack a snapshot beside a member's data, and then swap the two. Each is idempotent."""

import shlex
from collections.abc import Sequence

from nodes.engine.components.etcd import DATA

#: More than a busy cluster reaches in years, so no client has seen a revision as high.
BUMP = ("--bump-revision=10000000000", "--mark-compacted")


def restore_options(program: str) -> Sequence[str]:
    return BUMP if program == "etcdutl" else ()


class Staging:
    """The scripts of one restore. A marker file shows that unpacked data is complete, and which restore it is from."""

    def __init__(self, restore_id: str, data: str = DATA) -> None:
        self.data, self.folder, self.live = data, f"{data}/restored-{restore_id}", f"{data}/member"
        self.marker, self.aside = f"restore-{restore_id}", f"{data}/before-restore-{restore_id[:8]}"

    def unpack(self, program: str, options: Sequence[str]) -> str:
        """Return a script that reads the database from its standard input."""
        command = [program, "snapshot", "restore", f"{self.folder}.db", f"--data-dir={self.folder}", *options]
        return f"""
        umask 077; mkdir -p {self.data}; rm -rf {self.folder}
        trap 'rm -f {self.folder}.db; [ -e {self.folder}/member/{self.marker} ] || rm -rf {self.folder}' EXIT
        cat > {self.folder}.db
        {shlex.join(command)}
        touch {self.folder}/member/{self.marker}
        """

    @property
    def locate(self) -> str:
        """A script that prints nothing if the data is neither staged nor swapped in."""
        return f"ls {self.folder}/member/{self.marker} {self.live}/{self.marker} 2>/dev/null || true"

    @property
    def move_aside(self) -> str:
        return f"[ ! -d {self.live} ] || mv -T --backup=numbered {self.live} {self.aside}"

    @property
    def swap(self) -> str:
        """After the swap no earlier restore can continue, so the script also deletes their staged data."""
        return f"""
        if [ ! -e {self.live}/{self.marker} ]; then
            ls {self.folder}/member/{self.marker} >/dev/null
            {self.move_aside}
            mv -T {self.folder}/member {self.live}
        fi
        rm -rf {self.data}/restored {self.data}/restored-*
        """
