"""The exceptions with which a reconciler ends a run early, and the delays before work is repeated."""

import math
import random

MAX_BACKOFF_SECONDS = 120


class Outcome(Exception):
    """The end of a run that is not done. Raise a subclass from a reconciler, a finalizer or anything that they call.

    The loop stores it as the object's `Reconciled` condition, which the object's page shows as a banner. `reason` is
    one CamelCase word for programs. `message` is for people: give the cause and the remedy, and never a secret. Its
    first line is the summary, and later lines are shown as a list if they start with "- ", or else as plain output.
    """

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason, self.message = reason, message


class Wait(Outcome):
    """Nothing is wrong, but something else must happen first. `Reconciled` becomes Unknown.

    Whatever is awaited should wake the object. If it does not, the reconciler runs again after `seconds`.
    """

    def __init__(self, reason: str, message: str, seconds: float = 30) -> None:
        super().__init__(reason, message)
        self.seconds = seconds


class Retry(Outcome):
    """Something failed that may succeed later, such as a network call. `Reconciled` becomes False.

    The reconciler runs again after a back-off that doubles from 1 second to 2 minutes, or sooner if the object is
    woken.
    """


class Failed(Outcome):
    """Something failed that a person must fix. `Reconciled` becomes False, and the phase Failed.

    The object is halted: its reconciler does not run again until someone edits it, deletes it or presses Retry.
    """


class Interrupted(Exception):
    """The run must stop: its lease was lost, the worker is stopping, or the object was marked for deletion.

    `Run.write` and `Run.call` raise it. Do not catch it: the loop records nothing, and queues the object again.
    """


def jittered(seconds: float) -> float:
    """Vary a delay by a quarter, so that objects that failed together are not retried together."""
    return seconds * random.uniform(0.75, 1.25)


def backoff(attempts: int) -> float:
    return jittered(min(2.0 ** min(attempts, 10), MAX_BACKOFF_SECONDS))


def throttled(load: float, per_second: float, at_least: float = 0, at_most: float = math.inf) -> float:
    """Returns the interval, in seconds, at which work of size `load` can repeat and stay within `per_second`."""
    return max(at_least, min(load / per_second, at_most))
