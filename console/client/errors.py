"""The ways in which a command fails, each with its exit code."""

from enum import IntEnum
from typing import Any


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    NOT_FOUND = 3
    NOT_ALLOWED = 4
    UNREACHABLE = 5
    TIMED_OUT = 6
    BUG = 70
    INTERRUPTED = 130
    PIPE_CLOSED = 141


#: What `diff` exits with when the files and the console differ. Its failures then take the next code.
DRIFT = 1


class Failure(Exception):
    """Ends the command with a message. `answer` is the body of the API's refusal, if there was one."""

    def __init__(self, message: str, code: Exit = Exit.FAILED, status: int = 0, answer: Any = None) -> None:
        super().__init__(message)
        self.code, self.status, self.answer = code, status, answer or {}


class Misuse(Failure):
    """The arguments, the environment or a local file are wrong, so nothing was sent."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Exit.USAGE)


class Untrusted(Failure):
    """The console's certificate could not be verified. Unlike an outage, waiting does not help."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Exit.UNREACHABLE)


def is_outage(failure: Failure) -> bool:
    return failure.code == Exit.UNREACHABLE and not isinstance(failure, Untrusted)
