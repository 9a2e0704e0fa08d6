"""Slows repeated work down as its load grows."""

import math


def throttled(load: float, per_second: float, at_least: float = 0, at_most: float = math.inf) -> float:
    """Returns the interval, in seconds, at which work of size `load` can repeat and stay within `per_second`."""
    return max(at_least, min(load / per_second, at_most))
