"""The progress of a drain. No cluster is called."""

from datetime import UTC, datetime, timedelta

import pytest

from nodes.values.drain.options import DELETION_DEFAULTS, MANUAL_DEFAULTS
from nodes.values.drain.plan import Pod, State
from nodes.values.drain.progress import Progress

START = datetime(2026, 1, 1, tzinfo=UTC)


def after(seconds):
    return START + timedelta(seconds=seconds)


def planned(*pods, options=MANUAL_DEFAULTS, leaving=False):
    progress = Progress.model_validate({"options": options, "startedAt": START, "leaving": leaving})
    progress.plan(pods, set())
    return Progress.model_validate(progress.stored())


def test_one_refused_pod_stops_all_evictions_and_each_reason_is_named():
    progress = planned(Pod("1", "a", "fine"), Pod("2", "a", "both", has_controller=False, has_empty_dir=True))
    verdict = progress.condition(START)
    assert (progress.to_evict(START), verdict.status, verdict.reason) == ([], False, "Refused")
    assert all(word in verdict.message for word in ("a/both", "deleteLocalData", "force"))


def test_a_timeout_names_held_pods_first_and_stays_short():
    progress = planned(*(Pod(str(number), "a", f"p{number:03}") for number in range(200)))
    progress.pods[-1].set_state(State.HELD, "PodDisruptionBudget b needs 1.")
    assert progress.condition(after(59)).status is None
    first, *others = progress.condition(after(60)).message.splitlines()
    assert first == "Not drained within 60 s, because of a/p199 and 199 more. PodDisruptionBudget b needs 1."
    assert len(others) == 9


@pytest.mark.parametrize(("seconds", "is_done"), [(61, False), (329, False), (331, True)])
def test_a_deletion_waits_for_a_pods_grace_period_but_not_for_a_finalizer(seconds, is_done):
    pod = Pod("1", "a", "stuck", deletion_deadline=after(300))
    progress = planned(pod, options=DELETION_DEFAULTS, leaving=True)
    progress.pods[0].set_state(State.STOPPING)
    progress.skip_stuck_pods([pod], after(seconds), is_ready=True, has_power=True)
    assert progress.condition(after(seconds)).status is is_done
