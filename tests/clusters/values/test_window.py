from datetime import datetime

import pytest

from clusters.values.window import MaintenanceWindow
from console.core.values import nested
from console.core.values.problems import Invalid


def window(**given):
    return nested.parse(MaintenanceWindow, {"start": "22:00", "end": "04:00", **given}, "window")


def at(text):
    return datetime.fromisoformat(f"{text}+00:00")


@pytest.mark.parametrize("days", [["Sat", "SUNDAY"], "sun, sat", "Sat - Sun", ["sa-su", "Sunday"]])
def test_days_are_read_as_people_type_them(days):
    assert window(days=days).days == ["Saturday", "Sunday"]


def test_a_range_of_days_may_span_the_weekend():
    assert window(days="Sun-Mon").days == ["Monday", "Sunday"]


def test_times_and_zones_get_one_spelling():
    given = window(start="2:30", end="24:00", timeZone="america/new york")
    assert (given.start, given.end, given.time_zone) == ("02:30", "00:00", "America/New_York")


@pytest.mark.parametrize(
    "given", [{"days": "S"}, {"days": "Caturday"}, {"start": "25:00"}, {"end": 1320}, {"timeZone": "../etc/passwd"}]
)
def test_what_is_no_day_time_or_zone_is_refused(given):
    with pytest.raises(Invalid) as refusal:
        window(**given)
    assert [problem.field for problem in refusal.value.problems] == [f"window.{next(iter(given))}"]


@pytest.mark.parametrize(
    ("moment", "is_open"),
    [
        ("2027-01-02T20:59", False),
        ("2027-01-02T21:00", True),
        ("2027-01-03T02:59", True),  # on Sunday, which is not one of its days
        ("2027-01-03T03:00", False),
        ("2027-01-03T21:30", False),
        ("2027-07-03T20:00", True),  # in summer time
    ],
)
def test_it_is_open_by_its_own_zones_clock(moment, is_open):
    assert bool(window(days="Sat", timeZone="Europe/Berlin").opened_at(at(moment))) is is_open


def test_a_window_that_summer_time_skips_opens_a_week_later():
    skipped = window(days="Sun", start="02:00", end="03:00", timeZone="Europe/Berlin")
    assert skipped.next_opening(at("2027-03-22T00:00")) == at("2027-04-04T00:00")
