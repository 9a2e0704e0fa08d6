"""Derives each tunnel's state from the output of its gateway's strongSwan."""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta

from clusters.edge.mesh.links import Link
from clusters.edge.models.clusters import CONNECTING, DOWN, UP
from console.core.values.conditions import timestamp

from .components import DAEMON, KEEPER

#: The two ends are updated one after the other, so an early refusal does not yet mean that the tunnel is down.
GRACE = timedelta(seconds=40)
STATUS_SCRIPT = f"""
systemctl is-active {DAEMON} || true
swanctl --list-sas 2>/dev/null | grep ', INSTALLED,' || true
cd /run/{KEEPER} 2>/dev/null && grep -sHiE 'notify|revoked|not responding|unable|expired|no trusted' -- *.log || true
"""
#: The cause for each text in strongSwan's log, most specific first.
CAUSES = {
    "was revoked": "The peer's certificate is revoked.",
    "expired": "The peer's certificate has expired.",
    "no trusted": "The peer's certificate is not from this mesh's authority, or is for another name.",
    "AUTHENTICATION_FAILED": "The peer does not know this endpoint, or does not accept its certificate.",
    "TS_UNACCEPTABLE": "The two ends disagree on their ranges.",
    "NO_PROPOSAL_CHOSEN": "The peer has no tunnel for this endpoint, or shares no cipher with it.",
    "unable to resolve": "The peer's name does not resolve.",
}


def why_down(output: str, tunnel: str, link: Link) -> str:
    """Return why the tunnel is not up, or an empty string if it is."""
    if not output.startswith("active"):
        return f"strongSwan is not running. See the journal of {DAEMON} on the gateway."
    if re.search(rf"(?m)^ +{tunnel}: .*, INSTALLED,", output):
        return ""
    logged = "\n".join(line for line in output.splitlines() if line.startswith(tunnel))
    ports = "500 and 4500" if link.peer.port == 500 else link.peer.port
    no_answer = f"No answer from {', '.join(link.peer.public_addresses[:5])}. It must be open to UDP on {ports}."
    return next((cause for pattern, cause in CAUSES.items() if pattern in logged), no_answer)


def status_entry(link: Link, cause: str, last: Mapping[str, str], now: datetime) -> dict[str, str]:
    """Return the tunnel's entry for `EdgeCluster.tunnels`. `last` is its previous entry, or empty."""
    if not cause:
        state = UP
    elif last.get("state") in (CONNECTING, DOWN):
        is_overdue = last["state"] == DOWN or now - datetime.fromisoformat(last["since"]) > GRACE
        state = DOWN if is_overdue else CONNECTING
    else:
        state = CONNECTING
    since = last["since"] if state == last.get("state") else timestamp(now)
    message = cause if state == DOWN else ""
    return {"own": link.own.name, "peer": link.peer.name, "state": state, "message": message, "since": since}
