"""The states that pages show for pods and workloads, and the causes that they give."""

from datetime import UTC, datetime

import pytest

from console.site.workloads import causes, objects

META = {"name": "web", "namespace": "shop", "generation": 1}


def pod(phase, container=None, init=None, **status):
    spec = {"nodeName": "n", "containers": [{"name": "c"}], "initContainers": [{"name": "i"}] if init else []}
    for key, name, state in (("containerStatuses", "c", container), ("initContainerStatuses", "i", init)):
        status[key] = [{"name": name, "ready": False, "state": state}] if state else []
    return {"metadata": META, "spec": spec, "status": {"phase": phase, **status}}


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (pod("Running", {"running": {}}, conditions=[{"type": "Ready", "status": "True"}]), ("Running", "good", "")),
        (pod("Running", {"running": {}}), ("Not ready", "busy", "")),
        (pod("Pending", {"waiting": {"reason": "ContainerCreating"}}), ("Starting", "busy", "")),
        (pod("Pending", {"waiting": {"reason": "ErrImagePull", "message": "no"}}), ("ErrImagePull", "bad", "no")),
        (
            pod(
                "Pending",
                {"waiting": {"reason": "PodInitializing"}},
                {"terminated": {"exitCode": 137, "reason": "OOMKilled"}},
            ),
            ("OOMKilled", "bad", "Exited with code 137 (OOMKilled)."),
        ),
        (pod("Failed", reason="Evicted", message="full"), ("Evicted", "bad", "full")),
        (pod("Succeeded", {"terminated": {"exitCode": 0}}), ("Completed", "good", "")),
        (
            pod(
                "Pending",
                conditions=[{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "0/1"}],
            ),
            ("Unschedulable", "bad", "0/1"),
        ),
        ({**pod("Running"), "metadata": {**META, "deletionTimestamp": "now"}}, ("Terminating", "busy", "")),
    ],
)
def test_a_pods_state_names_its_cause(obj, expected):
    assert objects.Pod.of(obj).state == objects.State(*expected)


@pytest.mark.parametrize(
    ("plural", "spec", "status", "label"),
    [
        ("deployments", {"replicas": 2}, {"replicas": 2, "readyReplicas": 2, "updatedReplicas": 2}, "Ready"),
        ("deployments", {"replicas": 2}, {"replicas": 3, "readyReplicas": 2, "updatedReplicas": 2}, "Updating"),
        ("deployments", {"replicas": 2}, {"replicas": 2, "readyReplicas": 1, "updatedReplicas": 2}, "Degraded"),
        ("deployments", {"replicas": 0}, {}, "Stopped"),
        ("deployments", {"replicas": 1}, {"conditions": [{"type": "Progressing", "status": "False"}]}, "Failing"),
        ("statefulsets", {"replicas": 1, "updateStrategy": {"type": "OnDelete"}}, {"readyReplicas": 1}, "Ready"),
        ("daemonsets", {}, {"desiredNumberScheduled": 1, "updatedNumberScheduled": 1}, "Unavailable"),
        ("jobs", {}, {"conditions": [{"type": "Failed", "status": "True"}]}, "Failed"),
        ("cronjobs", {"schedule": "0 * * * *"}, {}, "Scheduled"),
    ],
)
def test_a_workloads_state_follows_from_its_spec_and_status(plural, spec, status, label):
    obj = {"metadata": META, "spec": spec, "status": {"observedGeneration": 1, **status}}
    assert objects.Workload.of(plural, obj).state.label == label


def warning(reason, uid, time="2030-01-01T00:05:00Z"):
    return {"metadata": {"creationTimestamp": time}, "involvedObject": {"uid": uid}, "reason": reason, "message": "why"}


def explained(workloads, pods=(), events=(), minute=10):
    found = causes.with_causes(
        workloads, map(objects.Pod.of, pods), events, datetime(2030, 1, 1, 0, minute, tzinfo=UTC)
    )
    return [(workload.state.label, workload.state.message) for workload in found]


@pytest.mark.parametrize(
    ("plural", "spec", "status", "label"),
    [
        ("daemonsets", {}, {"desiredNumberScheduled": 2, "currentNumberScheduled": 1}, "Failing"),
        ("statefulsets", {"replicas": 1}, {"replicas": 1}, "Updating"),
        ("jobs", {"parallelism": 3}, {"active": 2}, "Failing"),
        ("jobs", {"parallelism": 3, "completions": 5}, {"active": 2, "succeeded": 3}, "Running"),
        ("cronjobs", {"schedule": "@daily"}, {}, "Failing"),
        ("cronjobs", {"schedule": "@daily"}, {"lastScheduleTime": "2030-01-01T00:06:00Z"}, "Scheduled"),
    ],
)
def test_a_failure_to_create_counts_only_while_something_is_missing(plural, spec, status, label):
    workload = objects.Workload.of(plural, {"metadata": {**META, "uid": "w"}, "spec": spec, "status": status})
    assert explained([workload], events=[warning("FailedCreate", "w")])[0][0] == label


def test_a_pod_that_cannot_mount_fails_its_job_and_cron_job_after_a_grace_period():
    def owned_by(kind, uid):
        return {
            **META,
            "uid": uid,
            "creationTimestamp": "2030-01-01T00:00:00Z",
            "ownerReferences": [{"kind": kind, "name": "web"}],
        }

    workloads = [
        objects.Workload.of("jobs", {"metadata": owned_by("CronJob", "j"), "spec": {}, "status": {"active": 1}}),
        objects.Workload.of(
            "cronjobs", {"metadata": {**META, "uid": "c"}, "spec": {"schedule": "@daily"}, "status": {"active": [{}]}}
        ),
    ]
    evidence = [{**pod("Pending"), "metadata": owned_by("Job", "p")}], [warning("FailedMount", "p")]
    assert explained(workloads, *evidence, minute=1) == [("Running", ""), ("Running", "@daily")]
    assert explained(workloads, *evidence) == [("Failing", "Pod web: why"), ("Failing", "Job web: Pod web: why")]


def test_a_workload_whose_new_pod_is_starting_is_not_yet_unavailable():
    status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}
    workload = objects.Workload.of(
        "statefulsets", {"metadata": {**META, "uid": "w"}, "spec": {"replicas": 1}, "status": status}
    )
    owner = {"kind": "StatefulSet", "name": "web"}
    meta = {**META, "uid": "p", "creationTimestamp": "2030-01-01T00:00:00Z", "ownerReferences": [owner]}
    pods = [{**pod("Pending"), "metadata": meta}]
    assert [explained([workload], pods, minute=minute)[0][0] for minute in (1, 10)] == ["Starting", "Unavailable"]
