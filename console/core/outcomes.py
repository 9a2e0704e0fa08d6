"""How a run ends, when it does not simply return."""

import random

MAX_BACKOFF_SECONDS = 120


class Outcome(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class Wait(Outcome):
    """Nothing is wrong, and something else must happen first. That should wake the row; `seconds` is a net."""

    def __init__(self, reason: str, message: str, seconds: float = 30) -> None:
        super().__init__(reason, message)
        self.seconds = seconds


class Retry(Outcome):
    """It went wrong, and may go right by itself."""


class Failed(Outcome):
    """It will not go right until a person edits the object or presses Retry."""


class Interrupted(Exception):
    """The lease was lost, the worker is stopping, or the object is now to be deleted."""


def jittered(seconds: float) -> float:
    """So that what failed together does not come back together."""
    return seconds * random.uniform(0.75, 1.25)


def backoff(attempts: int) -> float:
    return jittered(min(2.0 ** min(attempts, 10), MAX_BACKOFF_SECONDS))
