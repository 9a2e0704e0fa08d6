"""A host's operating system and its pending updates, as nodes/engine/health/system.sh prints them."""

from datetime import UTC, datetime
from typing import Self

from pydantic import BaseModel, Field

from .facts import tagged

MAX_PACKAGES = 200


class System(BaseModel):
    name: str = ""
    kernel: str = ""
    boot_id: str = ""
    #: "apt", "dnf", or empty.
    packager: str = ""
    #: None if the package manager could not say. `packages` names the first of them.
    update_count: int | None = None
    packages: list[str] = Field(default_factory=list)
    needs_reboot: bool = False
    #: When the host last fetched its package lists, which the count is only as new as.
    listed_at: datetime | None = None
    read_at: datetime | None = None

    @classmethod
    def parse(cls, output: str, now: datetime) -> Self:
        """Raises ValueError or LookupError."""
        lines = tagged(output)
        packages, listed = sorted(set(lines["update"])), max(map(int, lines["listed"]), default=0)
        return cls(
            name=lines["name"][0][:200],
            kernel=lines["kernel"][0][:200],
            boot_id=lines["boot"][0][:64],
            packager="".join(lines["packager"])[:8],
            update_count=len(packages) if lines["counted"] and listed else None,
            packages=[name[:100] for name in packages[:MAX_PACKAGES]],
            needs_reboot=bool(lines["reboot"]),
            listed_at=datetime.fromtimestamp(min(listed, now.timestamp()), UTC) if listed > 0 else None,
            read_at=now,
        )
