"""Compares Kubernetes versions, which may be partial (`1.34`) or have a vendor's suffix (`1.34.1-gke.100`)."""

import re


def numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]{1,9}", version)))


def are_same(one: str, other: str) -> bool:
    """Compare up to the patch, as far as both go. A managed control plane reports `v1.34.1-eks.5` for `v1.34`."""
    return all(left == right for left, right in zip(numbers(one)[:3], numbers(other), strict=False))


def is_behind(running: str, desired: str) -> bool:
    """Treat `desired` as a minimum, since clouds also upgrade by themselves. `1.34` is met by any 1.34.x."""
    return numbers(running) < numbers(desired)


def exceeds(version: str, limit: str) -> bool:
    """Compare only as many numbers as `limit` has."""
    return bool(limit) and numbers(version)[: len(numbers(limit))] > numbers(limit)


def for_nodes(desired: str, control_plane: str) -> str:
    """Return the version to request for a pool. A cloud reads `1.34` as its newest patch, which may be too new."""
    return control_plane if numbers(control_plane)[: len(numbers(desired))] == numbers(desired) else desired


def upgrade_error(running: str, desired: str) -> str:
    """Return why a control plane cannot move to `desired`, or "" if it can."""
    current, target = numbers(running), numbers(desired)
    if len(current) < 2 or len(target) < 2:
        return ""
    if exceeds(running, desired):
        return f"The control plane runs {running}, and cannot go back to {desired}."
    following = current[1] + 1
    if target[1] > following:
        return f"The control plane runs {running}, and moves one minor version at a time. Go to 1.{following} first."
    return ""


def node_upgrade_error(running: str, desired: str, control_plane: str) -> str:
    """Return why a pool cannot move to `desired`, or "" if it can."""
    if exceeds(desired, control_plane):
        return f"Nodes cannot be newer than the control plane, at {control_plane}."
    if exceeds(running, desired):
        return f"The pool runs {running}, and Moorage does not downgrade nodes."
    return ""
