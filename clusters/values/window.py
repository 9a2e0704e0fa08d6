"""A cluster's maintenance window: the hours of the week in which disruptive work may start."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator

from console.core.values.nested import Settings

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _day(text: str) -> int:
    for number, day in enumerate(DAYS):
        if len(text) >= 2 and day.lower().startswith(text.lower()):
            return number
    raise ValueError(f"'{text[:40]}' is not a day of the week. Give days such as Saturday, or a range such as Mon-Fri.")


def _days(given: object) -> list[str] | None:
    text = " ".join(map(str, given)) if isinstance(given, list) else str(given)
    numbers = set()
    for word in re.findall(r"[^\s,;]+", re.sub(r"\s*-\s*", "-", text[:1000])):
        first, is_range, last = word.partition("-")
        start = _day(first)
        numbers |= {(start + later) % 7 for later in range((_day(last) - start) % 7 + 1 if is_range else 1)}
    return [DAYS[number] for number in sorted(numbers)] or None


def _clock(text: str) -> str:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])(:00)?", text)
    if not match:
        raise ValueError('Enter a time of day on the 24-hour clock, such as "02:30".')
    return f"{int(match[1]) % 24:02}:{match[2]}"


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _zone(text: str) -> str:
    if zone := _zones().get(text.lower().replace(" ", "_")):
        return zone
    raise ValueError(f"'{text[:60]}' is not a time zone. Give one such as Europe/Berlin or UTC.")


Clock = Annotated[str, AfterValidator(_clock)]


class MaintenanceWindow(Settings):
    #: The days on which it opens. By default, every day.
    days: Annotated[list[str] | None, BeforeValidator(_days)] = None
    start: Clock
    #: If this is not after the start, it is on the next day.
    end: Clock
    time_zone: Annotated[str, AfterValidator(_zone)] = "UTC"
    #: Whether the hosts are patched each time that it opens.
    patch: bool | None = None

    @property
    def summary(self) -> str:
        return f"{', '.join(self.days or ['Every day'])}, {self.start} to {self.end} ({self.time_zone})"

    def opened_at(self, now: datetime) -> datetime | None:
        """Return when the window that is open now was opened, or None if it is closed."""
        return next((start for start, end in self._periods(now) if start <= now < end), None)

    def next_opening(self, now: datetime) -> datetime:
        return next(start for start, end in self._periods(now) if now < start < end)

    def why_closed(self, now: datetime) -> str:
        if self.opened_at(now):
            return ""
        opening = self.next_opening(now).astimezone(ZoneInfo(self.time_zone))
        return f"Waiting for the maintenance window, on {opening:%A %Y-%m-%d at %H:%M} ({self.time_zone})."

    def _periods(self, now: datetime) -> Iterator[tuple[datetime, datetime]]:
        """From yesterday's on. Two weeks, since a change to summer time can skip a short window."""
        zone = ZoneInfo(self.time_zone)
        for offset in range(-1, 15):
            day = now.astimezone(zone).date() + timedelta(days=offset)
            if DAYS[day.weekday()] in (self.days or DAYS):
                last_day = day + timedelta(days=0 if self.end > self.start else 1)
                start = datetime.combine(day, time.fromisoformat(self.start), zone)
                end = datetime.combine(last_day, time.fromisoformat(self.end), zone)
                yield start.astimezone(UTC), end.astimezone(UTC)


def without_empty(given: object) -> object:
    """A form sends its switch even when all else is empty."""
    return None if isinstance(given, dict) and not any(given.values()) else given
