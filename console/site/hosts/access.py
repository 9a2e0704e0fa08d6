"""Who may read a host's logs, and open its terminal."""

from console.core.models import User
from console.core.values.problems import Conflict
from nodes.models import Node
from nodes.support import journal
from tenancy.models import Platform

NOT_YOURS = "This is for those who administer the node's cluster. You may have been signed out."
TERMINAL_IS_OFF = "Host terminals are off. An administrator can turn them on in the tenant's platform."


def require_units(user: User | None, node: Node | None) -> list[str]:
    """Return the units whose logs the user may read, or raise Conflict."""
    if not (user and node and node.is_accessible_to(user, "change")):
        raise Conflict(NOT_YOURS)
    return journal.units_of(node)


def require_terminal(user: User | None, node: Node | None) -> None:
    require_units(user, node)
    assert node
    if not Platform.objects.filter(tenant=node.tenant_id, host_terminal=True).exists():
        raise Conflict(TERMINAL_IS_OFF)
