"""The pools that an apply deletes by moving a cluster to a template's revision that lacks them."""

from collections.abc import Iterable

from clusters.models import Cluster
from console.core.models import User
from console.core.resource import deletion
from console.core.values.problems import Invalid, Problem
from console.site.apply.documents import Document, new_serializer
from nodes.models import NodePool

from .consent import Consent, reference
from .pruning import Pruned


class TemplatePools:
    def __init__(self, actor: User, documents: Iterable[Document]) -> None:
        """Make it before the documents are written."""
        names = [document.name for document in documents if document.model is Cluster]
        pools = NodePool.objects.for_user(actor).for_display()
        self.before = list(pools.filter(cluster__name__in=names, cluster__template__isnull=False, deleted_at=None))

    def dropped(self, consent: Consent) -> list[Pruned]:
        """Raises Invalid, and the caller then rolls back."""
        left = NodePool.objects.filter(pk__in=[pool.pk for pool in self.before], deleted_at=None)
        kept = set(left.values_list("pk", flat=True))
        dropped = [pool for pool in self.before if pool.pk not in kept]
        if unasked := [pool for pool in dropped if not consent.covers(pool)]:
            raise Invalid(*map(_lack_of_consent, unasked))
        serializer = new_serializer(NodePool)
        return [
            Pruned("delete", pool, serializer.to_representation(pool), deletion.removed_with(pool)) for pool in dropped
        ]


def _lack_of_consent(pool: NodePool) -> Problem:
    remedy = f"If you mean that, allow deleting {reference(pool)} or all {pool.plural}."
    return Problem(
        "allowDelete", f"The new revision of its cluster's template would delete {reference(pool)}. {remedy}"
    )
