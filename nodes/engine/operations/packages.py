"""Runs a host's package manager as a unit of its own, so that a lost connection never interrupts it."""

import shlex

from console.core.outcomes import Failed
from nodes.ssh.shell import Shell

UNIT = "moorage-update"
APT = "apt-get -o DPkg::Lock::Timeout=300"
# apt's timeout does not cover the lock of its lists. By default it also ignores a source that it cannot read.
REFRESH = f"""
if command -v apt-get >/dev/null; then
    for attempt in $(seq 100); do
        output=$({APT} -qq -o APT::Update::Error-Mode=any update 2>&1) && exit
        case $output in *"Could not get lock"*) sleep 3 ;; *) break ;; esac
    done
    echo "$output"; exit 1
elif command -v dnf >/dev/null; then dnf --quiet --assumeyes --refresh makecache
else echo "The host has neither apt nor dnf."; exit 1
fi
"""
# It removes no package, and keeps the settings files that were edited.
UPGRADE = f"""
export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1
if command -v apt-get >/dev/null; then
    {APT} --quiet --yes --with-new-pkgs -o Dpkg::Options::=--force-confdef -o Dpkg::Options::=--force-confold upgrade
else dnf --assumeyes upgrade
fi
"""
POLL = f"""
if systemctl is-active --quiet {UNIT}; then :
elif [ -e "$job.status" ]; then cat "$job.status"; tail -n 12 "$job.log" | cut -c 1-300
else
    mkdir -p "${{job%/*}}"
    {{ echo '('; cat; echo ") </dev/null >$job.log 2>&1; echo \\$? > $job.status"; }} > "$job.sh"
    systemd-run --quiet --collect --unit={UNIT} /bin/sh "$job.sh"
fi
"""


async def has_run(shell: Shell, job: str, script: str, headline: str) -> bool:
    """Start the script, unless a job of this name has been started. Raises Failed if that job has failed."""
    output = await shell.run(f"job=/run/moorage/updates/{shlex.quote(job)}\n{POLL}", [script.encode()])
    status, _, log = output.partition("\n")
    if status not in ("", "0"):
        raise Failed("UpdateFailed", f"{headline}\n{log.strip()}")
    return bool(status)
