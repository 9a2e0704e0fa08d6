from enum import StrEnum


class Standing(StrEnum):
    """A node's membership of etcd and the control plane, stored in `Node.standing`."""

    #: Not a member yet. A worker always stays in this state.
    WAITING = ""
    JOINING = "Joining"
    #: A working member, which the other hosts and the console rely on.
    SERVING = "Serving"
    #: The member still runs, while the other hosts are pointed away from it.
    RETIRING = "Retiring"
    LEFT = "Left"

    @property
    def has_yet_to_join(self) -> bool:
        return self in (Standing.WAITING, Standing.JOINING)

    @property
    def may_be_in_etcd(self) -> bool:
        return self not in (Standing.WAITING, Standing.LEFT)
