from datetime import timedelta

from django.utils import timezone

from console.core.models import Event
from console.site import wiring
from nodes.models import ConditionSpan


def test_the_periodic_clean_up_deletes_expired_events_and_node_conditions(fleet):
    fleet.report("a")
    fleet.report("a", Ready="False")
    long_ago = timezone.now() - timedelta(days=365)
    assert Event.objects.update(created_at=long_ago)
    assert ConditionSpan.objects.update(until=long_ago)

    wiring.delete_expired_history()

    assert not Event.objects.exists()
    assert not ConditionSpan.objects.exists()
