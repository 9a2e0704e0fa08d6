"""Warns of what was saved, and reaches no host until somebody approves it."""

from collections.abc import Iterator
from typing import Any

from clusters.models import Cluster
from console.core.values.problems import Problem
from console.site.apply.documents import Document
from nodes.engine.upgrade.actions import approval_notice


def warnings(document: Document, obj: Any) -> Iterator[Problem]:
    if isinstance(obj, Cluster):
        has_given_digest = bool(document.stated("spec", "approvedPlan"))
        if notice := approval_notice(obj, has_given_digest=has_given_digest):
            yield document.locate(Problem("metadata.name", notice))
