"""The scripts that keep a host's old configuration, and that give the host back with or without a console."""

import shlex

from nodes.host_paths import TAKEOVER
from nodes.ssh.shell import OWNER_FILE, READ_OWNER
from nodes.takeover.record import HostRecord

ROLLBACK = f"{TAKEOVER}/rollback.sh"
#: Set while Moorage's services may have replaced the old ones.
TOUCHED = f"{TAKEOVER}/touched"
SNAPSHOT = f"{TAKEOVER}/etcd.db"
#: Where the copies stay after a rollback.
AFTER_ROLLBACK = "/var/backups/moorage-takeover"
STORE_SNAPSHOT = f"umask 077\ncat > {SNAPSHOT}.part\nsync {SNAPSHOT}.part\nmv {SNAPSHOT}.part {SNAPSHOT}"


def keep_configuration(host: HostRecord) -> str:
    """Return a script that reads `rollback` from its input, and frees the host for its new mark."""
    handover = host.handover
    return f"""
    case $({READ_OWNER}) in
        {host.uid}) exit ;;
        {shlex.quote(host.previous_owner)} | '') ;;
        *) echo "Another console has marked the host since it was inspected." >&2; exit 1 ;;
    esac
    umask 077
    pack() {{
        archive=$1; shift
        for path; do [ ! -e "$path" ] || echo "${{path#/}}"; done | tar -c -C / -f {TAKEOVER}/$archive -T -
    }}
    if ! grep -qsF {host.uid} {ROLLBACK}; then
        mkdir -p {TAKEOVER}
        rm -f {TOUCHED}
        pack replaced.tar {shlex.join(handover.replaced)}
        pack configuration.tar {shlex.join([*handover.copied, *handover.replaced])}
        ip -4 route | cut -d ' ' -f 1 > {TAKEOVER}/routes
        cat > {ROLLBACK}.part
        sync {TAKEOVER}/*
        mv {ROLLBACK}.part {ROLLBACK}
    fi
    rm -f {OWNER_FILE}
    """


def rollback(host: HostRecord) -> str:
    return f"""# Gives this host back to the tool that built it. Its pods and its data stay. Each line can run twice.
# It was written for the node {host.uid}.
set -eu
keep={TAKEOVER}

give_back() {{
{host.handover.give_back}
rm {TOUCHED}
}}

[ ! -e {TOUCHED} ] || give_back
[ "${{1:-}}" != --services-only ] || exit 0
{host.handover.clean_up}
mkdir -p {AFTER_ROLLBACK.rpartition("/")[0]}
rm -rf {AFTER_ROLLBACK}
mv $keep {AFTER_ROLLBACK}
rm {AFTER_ROLLBACK}/rollback.sh
"""


def run_rollback(host: HostRecord, *arguments: str) -> str:
    """It does nothing on a host that has been given back by hand, or that is another takeover's."""
    return f"! grep -qsF {host.uid} {ROLLBACK} || sh {ROLLBACK} {shlex.join(arguments)}"
