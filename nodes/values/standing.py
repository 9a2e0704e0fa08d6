from enum import StrEnum


class Standing(StrEnum):
    """How far a node with the etcd or the control-plane role is part of them."""

    #: It is an ordinary node so far. So is every worker, always.
    WAITING = ""
    JOINING = "Joining"
    #: The other hosts and the console count on it.
    SERVING = "Serving"
    #: It still runs, while the others are pointed away from it.
    RETIRING = "Retiring"
    LEFT = "Left"

    @property
    def is_to_join(self) -> bool:
        return self in (Standing.WAITING, Standing.JOINING)

    @property
    def may_be_in_etcd(self) -> bool:
        return self not in (Standing.WAITING, Standing.LEFT)
