"""The states of pods and workloads, and the endpoints of objects."""

from datetime import UTC, datetime

import pytest
from lightkube.resources.core_v1 import Pod, Service
from lightkube.resources.networking_v1 import Ingress

from clusters.endpoints import rules
from clusters.models import PublicEndpoint
from console.site.workloads import causes, rows

META = {"name": "web", "namespace": "shop", "generation": 1}
ASSIGNED = {"loadBalancer": {"ingress": [{"ip": "192.0.2.1", "hostname": "lb.example.org"}, {"ip": "192.0.2.2"}]}}


def pod(phase, container=None, init=None, **status):
    spec = {"nodeName": "n", "containers": [{"name": "c"}], "initContainers": [{"name": "i"}] * bool(init)}
    for key, name, state in (("containerStatuses", "c", container), ("initContainerStatuses", "i", init)):
        status[key] = [{"name": name, "ready": False, "state": state}] * bool(state)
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
    assert rows.Pod.of(obj).state == rows.State(*expected)


@pytest.mark.parametrize(
    ("plural", "spec", "status", "word"),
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
def test_a_workloads_state(plural, spec, status, word):
    obj = {"metadata": META, "spec": spec, "status": {"observedGeneration": 1, **status}}
    assert rows.Workload.of(plural, obj).state.word == word


def warning(reason, uid, time="2030-01-01T00:05:00Z"):
    return {"metadata": {"creationTimestamp": time}, "involvedObject": {"uid": uid}, "reason": reason, "message": "why"}


def explained(workloads, pods=(), events=(), minute=10):
    found = causes.explained(workloads, map(rows.Pod.of, pods), events, datetime(2030, 1, 1, 0, minute, tzinfo=UTC))
    return [(each.state.word, each.state.note) for each in found]


@pytest.mark.parametrize(
    ("plural", "spec", "status", "word"),
    [
        ("daemonsets", {}, {"desiredNumberScheduled": 2, "currentNumberScheduled": 1}, "Failing"),
        ("statefulsets", {"replicas": 1}, {"replicas": 1}, "Updating"),
        ("jobs", {"parallelism": 3}, {"active": 2}, "Failing"),
        ("jobs", {"parallelism": 3, "completions": 5}, {"active": 2, "succeeded": 3}, "Running"),
        ("cronjobs", {"schedule": "@daily"}, {}, "Failing"),
        ("cronjobs", {"schedule": "@daily"}, {"lastScheduleTime": "2030-01-01T00:06:00Z"}, "Scheduled"),
    ],
)
def test_a_failure_to_create_counts_only_while_something_is_missing(plural, spec, status, word):
    workload = rows.Workload.of(plural, {"metadata": {**META, "uid": "w"}, "spec": spec, "status": status})
    assert explained([workload], events=[warning("FailedCreate", "w")])[0][0] == word


def test_a_pod_that_cannot_mount_fails_its_job_and_cron_job_after_a_grace_period():
    def owned_by(kind, uid):
        return {
            **META,
            "uid": uid,
            "creationTimestamp": "2030-01-01T00:00:00Z",
            "ownerReferences": [{"kind": kind, "name": "web"}],
        }

    workloads = [
        rows.Workload.of("jobs", {"metadata": owned_by("CronJob", "j"), "spec": {}, "status": {"active": 1}}),
        rows.Workload.of(
            "cronjobs", {"metadata": {**META, "uid": "c"}, "spec": {"schedule": "@daily"}, "status": {"active": [{}]}}
        ),
    ]
    evidence = [{**pod("Pending"), "metadata": owned_by("Job", "p")}], [warning("FailedMount", "p")]
    assert explained(workloads, *evidence, minute=1) == [("Running", ""), ("Running", "@daily")]
    assert explained(workloads, *evidence) == [("Failing", "Pod web: why"), ("Failing", "Job web: Pod web: why")]


def test_a_workload_whose_new_pod_is_starting_is_not_yet_unavailable():
    status = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1}
    workload = rows.Workload.of(
        "statefulsets", {"metadata": {**META, "uid": "w"}, "spec": {"replicas": 1}, "status": status}
    )
    owner = {"kind": "StatefulSet", "name": "web"}
    meta = {**META, "uid": "p", "creationTimestamp": "2030-01-01T00:00:00Z", "ownerReferences": [owner]}
    pods = [{**pod("Pending"), "metadata": meta}]
    assert [explained([workload], pods, minute=minute)[0][0] for minute in (1, 10)] == ["Starting", "Unavailable"]


def test_a_service_has_node_ports_or_a_load_balancers_addresses():
    def found(type, status):
        ports = [{"port": 443, "nodePort": 30443}, {"port": 53, "nodePort": 30053, "protocol": "UDP"}]
        service = Service.from_dict({"metadata": META, "spec": {"type": type, "ports": ports}, "status": status})
        return [(each.port, each.scheme, each.own_addresses) for each in rules.of_service(service)]

    addresses = ("lb.example.org", "192.0.2.2")
    assert found("NodePort", {}) == [(30443, "https", ()), (30053, "", ())]
    assert found("LoadBalancer", ASSIGNED) == [(443, "https", addresses), (53, "", addresses)]
    assert found("LoadBalancer", {}) == found("ClusterIP", {}) == []


def test_an_ingress_has_one_for_each_path_once_it_has_an_address():
    backend = {"service": {"name": "front", "port": {"number": 80}}}

    def found(status, **spec):
        ingress = Ingress.from_dict({"metadata": META, "spec": spec, "status": status})
        return [(each.hostname, each.path, each.port, each.protocol) for each in rules.of_ingress(ingress)]

    paths = {"paths": [{"path": "/a", "pathType": "Prefix", "backend": backend}]}
    hosts = ("safe.example.org", "plain.example.org", "x.apps.example.org", "")
    spec = {
        "rules": [{"host": host, "http": paths} for host in hosts],
        "tls": [{"hosts": [hosts[0], "*.apps.example.org"]}],
    }
    assert found({}, **spec) == []
    assert found(ASSIGNED, **spec) == [
        (hosts[0], "/a", 443, "HTTPS"),
        (hosts[1], "/a", 80, "HTTP"),
        (hosts[2], "/a", 443, "HTTPS"),
        ("", "/a", 80, "HTTP"),
        ("", "/a", 443, "HTTPS"),
    ]
    assert found(ASSIGNED, defaultBackend=backend) == [("", "", 80, "HTTP"), ("", "", 443, "HTTPS")]


def test_only_a_running_pod_has_host_ports():
    def found(phase, **meta):
        ports = [{"containerPort": 80, "hostPort": 81}, {"containerPort": 80, "hostPort": 82, "hostIP": "192.0.2.9"}]
        spec = {"nodeName": "n", "containers": [{"name": "c", "ports": [*ports, {"containerPort": 83}]}]}
        obj = Pod.from_dict({"metadata": META | meta, "spec": spec, "status": {"phase": phase}})
        return [(each.port, each.own_addresses) for each in rules.of_pod(obj)]

    assert found("Running") == [(81, ()), (82, ("192.0.2.9",))]
    assert found("Pending") == found("Running", deletionTimestamp="2030-01-01T00:00:00Z") == []


@pytest.mark.parametrize(
    ("host", "path", "url"),
    [
        ("2001:db8::1", "", "http://[2001:db8::1]:8080/"),
        ("shop.example.org", '/a b"<?#', "http://shop.example.org:8080/a%20b%22%3C%3F%23"),
        ("*.example.org", "/", ""),
        ("shop.example.org@elsewhere.example/", "", ""),
    ],
)
def test_a_link_leads_only_where_its_text_says(host, path, url):
    endpoint = PublicEndpoint(source="LoadBalancer", own_addresses=[host], port=8080, scheme="http", path=path)
    assert [found for _, found in endpoint.links] == [url]
